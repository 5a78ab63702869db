"""What the view says of the data that trials read, and how it goes on when that has changed."""

import os
import re
from pathlib import Path

from playwright.sync_api import expect

import jupyter_expman as expman

from .lab import eventually


def test_extend_and_resume_go_on_with_changed_data_only_when_told_to(lab, server):
    def fit(k):
        import numpy

        if k == 2 and not os.path.exists("mended"):
            os._exit(3)
        return {"acc": k * float(numpy.loadtxt("data.csv"))}

    def scores():
        return run.wait().table()["acc"].fillna(0).tolist()

    Path("data.csv").write_text("1")
    run = expman.run(fit, {"k": [1, 2]}, maximize="acc", mode="batch-simultaneous")
    assert scores() == [1, 0]
    Path("data.csv").write_text("10")
    Path("mended").touch()
    lab.visit(server)
    view = lab.open_tab()

    for answer in ("Not now", "Resume on the changed data"):
        assert scores() == [1, 0]
        view.button("Resume").click()
        lab.dialog.get_by_role("button", name="Resume with the same code").click()
        expect(lab.dialog).to_contain_text("read it: data.csv")
        lab.screenshot("resume-on-changed-data")
        lab.answer(answer)
    expect(lab.page.get_by_text("Resumed fit/1")).to_be_visible()
    assert scores() == [1, 20]

    Path("data.csv").write_text("100")
    view.refresh()
    form = view.form("Extend")
    form.root.get_by_label("k", exact=True).fill("3")
    form.button("Extend").click()
    expect(form.root.get_by_role("alert")).to_contain_text("read it: data.csv")
    assert scores() == [1, 20]
    form.root.get_by_label("Use changed data").check()
    lab.screenshot("extend-on-changed-data")
    form.button("Extend").click()
    eventually(scores, [1, 20, 300])
    assert run.table()["version"].nunique() == 3

    view.refresh()
    view.tab("Details")
    details = view.root.get_by_role("tabpanel", name="Details")
    expect(details.locator("dd").nth(1)).to_contain_text("3 trials: 2 at first")
    latest, earlier = details.locator("details:has(> summary:has-text('Data that'))").all()
    expect(latest.locator("pre")).to_contain_text("data.csv: 3 bytes")
    earlier.locator("summary").click()
    expect(earlier.locator("pre")).to_contain_text(
        re.compile(r"data.csv: 1 byte,.*\sdata.csv: 2 bytes")
    )
    lab.screenshot("details-of-changed-data")
    trial = view.open_trial(2)
    expect(trial.root).to_contain_text("data.csv has changed")
    expect(trial.root).to_contain_text("version 3")
    lab.screenshot("trial-on-changed-data")
