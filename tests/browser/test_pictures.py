"""The selected trials' images and texts, side by side."""

from playwright.sync_api import expect

import jupyter_expman as expman

from ..support.inside import stored
from .lab import HTML, View


def test_one_slider_moves_all_trials_and_fetches_only_what_it_shows(lab, server):
    def train(trial, lr, words=HTML):
        import numpy as np
        from matplotlib.figure import Figure

        for epoch in range(10 if lr > 1 else 4):
            trial.log(loss=1 / (lr + epoch))
            trial.figure("samples", np.random.rand(9, 3, 16, 16) ** (lr + epoch), step=10 * epoch)
            trial.text("generated", f"{words} at {epoch}\n" + "and so on " * lr, step=10 * epoch)
        if lr > 2:
            axes = Figure(figsize=(4, 3)).add_subplot()
            axes.plot(np.sin(lr * np.linspace(0, 3)))
            trial.figure("fit", axes, step=50)

    run = expman.run(train, {"lr": [1, 2, 3, 4]}, cluster="local", minimize="loss").wait()

    def copied():
        return len(list(stored(run).path.glob("trials/*/*.steps/*")))

    def cell(view, name, trial):
        return view.root.get_by_role("figure", name=f"{name}, trial {trial}", exact=True)

    lab.visit(server)
    sidebar = lab.open_sidebar()
    expect(sidebar.rows).to_have_count(4)
    assert copied() == 0
    sidebar.tab("Pictures")
    expect(sidebar.root.locator(".expman-image")).to_have_count(6)
    expect(cell(sidebar, "generated", 3)).to_contain_text(f"{HTML} at 9")
    expect(cell(sidebar, "generated", 0)).to_contain_text("step 30")
    expect(cell(sidebar, "fit", 0)).to_contain_text("This trial has none.")
    assert copied() == 10
    lab.screenshot("pictures-sidebar")
    sidebar.root.get_by_role("slider", name="Step").fill("2")
    for trial in range(4):
        expect(cell(sidebar, "generated", trial)).to_contain_text("at 2")
    expect(cell(sidebar, "fit", 3)).to_contain_text("It begins at step 50.")
    assert copied() == 18

    lab.open_notebook(
        "a.ipynb", ["%load_ext jupyter_expman\n%expman show train", "%expman report train"]
    )
    lab.run_all()
    widget = View(lab.output(0))
    widget.tab("Pictures")
    widget.row(1).get_by_role("checkbox").uncheck()
    expect(widget.root.get_by_label("Pictures of samples").locator("img")).to_have_count(3)
    slider = widget.root.get_by_role("slider", name="Step")
    slider.press("ArrowLeft")
    expect(cell(widget, "generated", 2)).to_contain_text("at 8")
    slider.evaluate("slider => slider.scrollIntoView({block: 'start'})")
    lab.screenshot("pictures-widget")
    lab.go_dark()
    image = cell(widget, "samples", 2).locator("img")
    image.click()
    assert image.bounding_box()["width"] > 300
    image.click()
    cell(widget, "samples", 2).get_by_role("button", name="trial 2").click()
    panel = widget.root.get_by_role("region", name="Trial 2", exact=True)
    expect(panel.get_by_label("Pictures of generated")).to_contain_text("at 9")
    panel.get_by_role("slider", name="Step").scroll_into_view_if_needed()
    lab.screenshot("pictures-dark")

    report = View(lab.output(1))
    cell(report, "generated", 1).scroll_into_view_if_needed()
    expect(report.root.get_by_label("Pictures of generated").locator("figcaption")).to_have_text(
        [f"trial {trial}step 90" for trial in (3, 2, 1)]
    )
    expect(report.root.get_by_role("tab", name="Pictures")).to_have_count(0)
    lab.screenshot("pictures-report")
    assert lab.page.evaluate("window.hacked") is None
