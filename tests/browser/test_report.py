"""A report, wherever its notebook or its page is opened. The `lab` fixture fails on any outside request."""

import json
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import nbformat
from nbconvert import HTMLExporter
from playwright.sync_api import expect

from jupyter_expman.views.report.formats import MIME_TYPE

from ..release.releases import DATA, Release
from ..support.jupyter import Server
from .finetuning import RATE, ROWS
from .lab import HTML, SCREENSHOTS, View
from .real_sized import sweep


def write_notebook(path, *bundles):
    outputs = ([nbformat.v4.new_output("display_data", data)] for data in bundles)
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("", outputs=o) for o in outputs]),
        path,
    )


def open_without_kernel(lab, path):
    options = {
        "path": str(lab.folder / path),
        "kernelPreference": {"shouldStart": False, "canStart": False},
    }
    lab.command("docmanager:open", **options)


def shows_plain_report(element, best):
    expect(element.locator("tr", has_text=f"{best} ★complete")).to_have_count(1)
    picture = element.get_by_alt_text("Curves of the logged metrics")
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 600


def test_a_report_from_the_sidebar_is_interactive_when_its_notebook_is_sent_alone(
    lab, server, tmp_path
):
    run = sweep(experiment="digits", note="Sixty settings.")
    best, rate = run.best.number, run.best.params[RATE]
    run.best.note = "The one to keep."
    lab.visit(server)
    lab.open_notebook("mine.ipynb", [""])
    sidebar = lab.open_sidebar()
    Path("page.html").write_bytes(lab.saved(lambda: sidebar.choose("Report, as HTML")))
    sidebar.choose("Report, into the notebook")
    expect(lab.output(0)).to_contain_text("Report on digits/1")
    lab.save()
    shutil.rmtree("expman_runs")
    (bundle,) = (output.data for output in nbformat.read("mine.ipynb", 4).cells[0].outputs)

    def edited(change):
        report = json.loads(bundle[MIME_TYPE]["data"])
        change(report, report["runs"][0])
        data = json.dumps(report)
        return {
            **bundle,
            MIME_TYPE: {"format": 1, "adler32": zlib.adler32(data.encode()), "data": data},
        }

    def hostile(report, part):
        link = '<a href="javascript:window.hacked=1">x</a>'
        layout = {"title": {"text": link}, "images": [{"source": "http://outside.invalid/x.png"}]}
        picture = {"type": "image", "source": "http://outside.invalid/y.png"}
        report["title"] = part["table"]["columns"][0]["name"] = part["table"]["trials"][0][
            "status"
        ] = HTML
        part["details"]["facts"] = [
            [HTML, {"type": "img", "props": {"src": "http://outside.invalid/z"}}]
        ]
        part["figures"] = [
            {"name": HTML, "png": HTML},
            {"name": "p", "plotly": json.dumps({"data": [picture], "layout": layout})},
        ]

    newer = {
        **bundle,
        MIME_TYPE: {**bundle[MIME_TYPE], "format": 2},
        "text/html": bundle["text/html"] + HTML.replace("=x", "=data:,"),
    }
    cut_short = {**bundle, MIME_TYPE: {**bundle[MIME_TYPE], "data": bundle[MIME_TYPE]["data"][:-9]}}
    misshapen = edited(lambda _, part: part["table"].update(columns=7))
    released = json.loads((Path(__file__).parents[1] / "data" / "report-format-1.json").read_text())
    Release(DATA / "release-777aa7c", tmp_path).run("make_report.py", cwd=tmp_path)
    with_seeds = json.loads((tmp_path / "report.json").read_text())
    odd = edited(hostile), newer, cut_short, misshapen
    write_notebook("sent.ipynb", bundle, *odd, released, with_seeds)
    lab.page.evaluate("notebook.sessionContext.shutdown().then(() => notebook.dispose())")
    asked = []
    lab.page.on(
        "request", lambda request: "/expman/v1/run?" in request.url and asked.append(request.url)
    )
    lab.page.locator('.lm-TabBar-tab[data-id="jupyter-expman"]').click()
    open_without_kernel(lab, "sent.ipynb")
    view = View(lab.output(0))
    expect(view.chart("eval/f1").lines).to_have_count(10)
    expect(view.root.get_by_label("The best of digits/1")).to_contain_text(f"{RATE}{rate}")
    lab.screenshot("report")
    view.root.get_by_label(f"Plot trial {best}", exact=True).uncheck()
    expect(view.chart("eval/f1").lines).to_have_count(9)
    expect(view.open_trial(best).root).to_contain_text("The one to keep.")
    expect(view.root.get_by_role("button", name="Restart")).to_have_count(0)
    for cell in range(1, 5):
        lab.page.evaluate("n => jupyterapp.shell.currentWidget.content.scrollToItem(n)", cell)
        if cell == 1:
            expect(lab.output(1).get_by_role("heading", name=HTML)).to_be_visible()
            lab.output(1).get_by_label("Figure p", exact=True).scroll_into_view_if_needed()
            expect(lab.output(1).locator(".gtitle")).to_contain_text("<a href=")
        else:
            shows_plain_report(lab.output(cell), best)
    lab.page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(5)")
    expect(View(lab.output(5)).chart("loss").lines).to_have_count(4)
    lab.page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(6)")
    expect(lab.output(6)).to_contain_text("1.383 ± 0.071")
    expect(View(lab.output(6)).chart("loss").lines).to_have_count(2)
    assert (lab.page.evaluate("window.hacked"), asked, server.request("api/kernels")[1]) == (
        None,
        [],
        [],
    )

    lab.page.context.set_offline(True)
    lab.page.goto(Path("page.html").absolute().as_uri())
    page = View(lab.page.locator("body"))
    expect(page.chart("loss").lines).to_have_count(20)
    lab.page.screenshot(path=SCREENSHOTS / "report-page.png", full_page=True)
    page.root.get_by_label(f"Plot trial {best}", exact=True).uncheck()
    expect(page.chart("loss").lines).to_have_count(18)
    on_paper = lab.page.locator("#expman-page")
    expect(on_paper).to_be_hidden()
    lab.page.emulate_media(media="print")
    expect(on_paper.get_by_role("cell", name="complete", exact=True)).to_have_count(60)
    expect(lab.page.locator("#expman-view")).to_be_hidden()


def test_without_the_extension_untrusted_and_through_nbconvert_it_is_a_table_and_a_picture(
    lab, project, tmp_path
):
    run = sweep()
    best = run.best.number
    write_notebook("sent.ipynb", run.report(title="Rates $and$ <b>sizes</b>")._repr_mimebundle_())
    shutil.rmtree("expman_runs")
    with Server(project, tmp_path / "jupyter", disabled=["jupyter-expman"]) as server:
        lab.visit(server)
        open_without_kernel(lab, "sent.ipynb")
        shows_plain_report(lab.output(0), best)
        expect(lab.output(0).locator("h2")).to_contain_text("Rates $and$ <b>sizes</b>")
        assert not lab.page.evaluate("jupyterapp.shell.currentWidget.model.cells.get(0).trusted")
        lab.screenshot("report-plain")
        lab.page.goto("about:blank")
    # nbconvert's own templates for whole pages fetch MathJax, whatever the notebook holds.
    Path("converted.html").write_text(
        '<meta charset="utf-8">'
        + HTMLExporter(template_name="basic").from_filename("sent.ipynb")[0]
    )
    lab.page.context.set_offline(True)
    lab.page.goto(Path("converted.html").absolute().as_uri())
    shows_plain_report(lab.page.locator("body"), best)


def test_a_page_of_two_runs_is_named_for_both_shows_their_difference_and_prints_whole(lab, server):
    constants = [f"{name}={value}" for name, value in ROWS[1].items()]
    for factor in (2, 3):
        Path("layers.py").write_text(f"factor = {'1 + ' * factor}0\n")
        Path("wide.py").write_text(
            "from layers import factor\n"
            "def wide(n, **_): return {f'a_long_name_of_metric_{k}': factor * n for k in range(15)}"
        )
        command = [
            sys.executable,
            "-m",
            "jupyter_expman",
            "run",
            "wide.py:wide",
            "n=1..60",
            *constants,
        ]
        subprocess.run(command, check=True)
    lab.visit(server)
    sidebar = lab.open_sidebar()
    sidebar.open_list().get_by_label("Compare wide/1").check()
    sidebar.button("Compare 2 runs").click()
    sidebar.has_rows(120)
    with lab.page.expect_download() as download:
        sidebar.choose("Report, as HTML")
    assert download.value.suggested_filename == "wide-2_wide-1.html"
    download.value.save_as("page.html")

    lab.page.goto(Path("page.html").absolute().as_uri())
    page = View(lab.page.locator("#expman-view"))
    page.tab("Differences")
    expect(page.root).to_contain_text("+factor = 1 + 1 + 0")
    lab.page.set_viewport_size({"width": 794, "height": 1123})  # A4
    lab.page.emulate_media(media="print")
    expect(lab.page.get_by_role("columnheader", name="a_long_name_of_metric_14")).to_have_count(2)
    assert lab.page.evaluate("document.documentElement.scrollWidth") <= 794
