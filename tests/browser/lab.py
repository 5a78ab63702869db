"""JupyterLab as a page object."""

import json
from pathlib import Path

from playwright.sync_api import expect

from ..support.jupyter import TOKEN
from ..support.waiting import until

SCREENSHOTS = Path(__file__).parents[2] / "test-results"
WINDOW = {"width": 1366, "height": 768}
ZONE = "America/New_York"
HTML = "<img src=x onerror='window.hacked=1'>"
expect.set_options(timeout=90_000)

_TURN_TO = """async (table, number) => {
    const painted = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    const find = () => table.querySelector(`tr[data-trial="${number}"]`);
    for (let top = 0; !find() && top < table.scrollHeight; top += table.clientHeight || 100) {
        table.scrollTop = top;
        await painted();
    }
    const row = find();
    if (!row) return false;
    table.scrollTop = (row.ariaRowIndex - 3) * row.offsetHeight;
    await painted();
    return !!find();
}"""


def eventually(read, expected):
    try:
        until(lambda: read() == expected, 90)
    finally:
        assert (found := read()) == expected, f"{found} is not {expected}"


class Lab:
    def __init__(self, page):
        self.page = page
        self.outside_requests = []
        self.dialog = page.locator(".jp-Dialog")
        page.set_default_timeout(90_000)
        page.on("request", self._note_request)

    def _note_request(self, request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:", "data:", "file:")):
            self.outside_requests.append(request.url)

    def visit(self, server):
        """Open it afresh, on the test's own folder if that lies under the server's root."""
        here = Path.cwd()
        self.folder = here.relative_to(server.root) if here.is_relative_to(server.root) else Path()
        self.page.goto(f"{server.url}lab?reset&token={TOKEN}")
        self.wait_for_app()
        if self.folder.parts:
            self.page.evaluate(
                "path => jupyterapp.commands.execute('filebrowser:go-to-path', {path}).then(() => null)",
                str(self.folder),
            )

    def reload(self):
        self.page.reload()
        self.wait_for_app()

    def wait_for_app(self):
        self.page.wait_for_function("window.jupyterapp")
        self.page.evaluate("jupyterapp.restored.then(() => null)")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def command(self, name, **arguments):
        """Start a command, without waiting for its end."""
        self.page.evaluate(
            "([name, args]) => void jupyterapp.commands.execute(name, args)", [name, arguments]
        )

    def open_notebook(self, path, cells):
        code = [
            {
                "cell_type": "code",
                "id": f"c{n}",
                "source": source,
                "metadata": {},
                "outputs": [],
                "execution_count": None,
            }
            for n, source in enumerate(cells)
        ]
        metadata = {
            "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}
        }
        Path(path).write_text(
            json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": code})
        )
        self.page.evaluate(
            """async (path) => {
                const panel = await jupyterapp.commands.execute('docmanager:open', {path});
                await panel.context.ready;
                await panel.sessionContext.ready;
                await panel.sessionContext.session.kernel.info;
                window.notebook = panel;
            }""",
            str(self.folder / path),
        )

    def start_all(self):
        self.command("notebook:run-all-cells")

    def run_all(self):
        self.page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")

    def save(self):
        self.page.evaluate("notebook.context.save()")

    def output(self, cell):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(cell).locator(".jp-OutputArea")

    def open_sidebar(self):
        self.page.locator('.lm-TabBar-tab[data-id="jupyter-expman"]').click()
        return View(self.page.locator("#jupyter-expman"))

    def open_tab(self):
        self.command("jupyter-expman:open-tab")
        return View(self.page.locator(".expman-tab"))

    def answer(self, button):
        """Press a button of JupyterLab's own dialog."""
        self.dialog.get_by_role("button", name=button, exact=True).click()
        expect(self.dialog).to_have_count(0)

    def told(self, text):
        """Wait for a notification."""
        expect(self.page.locator(".Toastify").get_by_text(text)).to_be_visible()

    def go_dark(self):
        self.command("apputils:change-theme", theme="JupyterLab Dark")
        expect(self.page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def saved(self, act):
        """Return the bytes of the file that an action hands to the browser."""
        with self.page.expect_download() as download:
            act()
        return Path(download.value.path()).read_bytes()

    def screenshot(self, name):
        self.page.screenshot(path=SCREENSHOTS / f"{name}.png")


class View:
    """The results view, wherever it is mounted."""

    def __init__(self, root):
        self.root = root
        self.rows = root.locator("tr[data-trial]")
        self.lines = root.locator('.scatterlayer .trace[style*="opacity: 1"]')
        self.filters = root.get_by_role("group", name="Active filters")
        self.question = root.get_by_role("alertdialog")

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def refresh(self):
        self.root.locator(".expman-refresh-tool").click()
        expect(self.root.locator("[aria-busy=true]")).to_have_count(0)

    def has_trials(self, tally):
        """Wait until the run's trials add up to a text such as "1 running, 59 complete"."""
        expect(
            self.root.locator("header").get_by_role("progressbar", include_hidden=True)
        ).to_have_attribute("aria-valuetext", tally)

    def has_rows(self, count):
        """Wait for the table to be so long. Only the rows in sight are in the page."""
        expect(self.root.locator(".expman-table > table[aria-rowcount]")).to_have_attribute(
            "aria-rowcount", str(count + 1)
        )

    def row(self, number):
        """Scroll the table to a trial."""
        row = self.root.locator(f'tr[data-trial="{number}"]')
        until(lambda: self.root.locator(".expman-table").evaluate(_TURN_TO, number))
        return row

    def choose(self, item, menu="More actions"):
        """Choose an item of a menu."""
        self.button(menu).click()
        self.root.page.get_by_role("menuitem", name=item, exact=True).click()

    def form(self, name):
        """Open one of the run's forms."""
        self.choose(f"{name}…")
        return View(self.root.get_by_role("region", name=name, exact=True))

    def back(self, to="Trials"):
        self._way_back(to).click()

    def _way_back(self, to):
        return self.root.get_by_title(f"Back to {to}", exact=True).locator("visible=true").first

    def open_list(self):
        """Go to the list of runs, in a sidebar that shows a run."""
        self.back("Runs")
        return self.root.locator(".expman-runs")

    def chart(self, title):
        return View(self.root.get_by_role("figure", name=f"Curves of {title}", exact=True))

    def plotted(self, expression):
        """Evaluate JavaScript on this chart's Plotly element, `plot`."""
        return self.root.locator(".js-plotly-plot").evaluate(f"plot => {expression}")

    def traces(self, row, expression):
        """Evaluate JavaScript on each `trace` of a row such as `digits/1:0`. Its faint one is first."""
        own = f"plot.data.filter(trace => trace.meta[0] === {json.dumps(row)})"
        return self.plotted(f"{own}.map(trace => {expression})")

    def numbers(self):
        return self.rows.evaluate_all("rows => rows.map(row => +row.dataset.trial)")

    def tab(self, name):
        self.root.get_by_role("tab", name=name).click()

    def drag(self, element, start, end):
        """Drag between two places, each given as fractions of the element's width and height."""
        element.scroll_into_view_if_needed()
        box, mouse = element.bounding_box(), self.root.page.mouse
        mouse.move(box["x"] + start[0] * box["width"], box["y"] + start[1] * box["height"])
        mouse.down()
        mouse.move(box["x"] + end[0] * box["width"], box["y"] + end[1] * box["height"], steps=4)
        mouse.up()

    def trials(self, status):
        return self.rows.filter(has=self.root.page.locator(f".expman-{status}"))

    def open_trial(self, number):
        if self.root.locator(".expman-narrow > .expman-side").count():
            self.back()
        self.row(number).get_by_label(f"Details of trial {number}").click()
        return View(self.root.get_by_role("region", name=f"Trial {number}", exact=True))
