"""Takes the README's picture: the quick start's sweep, beside the sidebar.

python -m scripts.readme_picture
"""

from __future__ import annotations

import json
import os
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.browser.lab import WINDOW, Lab
from tests.support import chromium
from tests.support.jupyter import Server

ROOT = Path(__file__).parents[1]
SWEEP = "%expman run train lr=1e-3,3e-3,1e-2 hidden=16,64 --maximize accuracy --pool 2"
_SCROLL = """cell => {
    cell.scrollIntoView();
    cell.closest('.jp-WindowedPanel-outer').scrollBy(0, -68);
}"""


def take(lab: Lab) -> None:
    notebook = json.loads((ROOT / "notebooks/quickstart.ipynb").read_text("utf-8"))
    cells = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    lab.open_notebook("sweep.ipynb", [*cells[:2], SWEEP])
    lab.run_all()
    expect(lab.output(2).get_by_alt_text("Curves of the logged metrics")).to_be_visible()
    lab.save()
    expect(lab.open_sidebar().lines).to_have_count(6)
    lab.page.locator(".jp-Notebook .jp-Cell").nth(2).evaluate(_SCROLL)
    lab.page.mouse.move(700, 12)
    lab.page.wait_for_timeout(3000)  # for the status bar's messages to go
    lab.page.screenshot(path=ROOT / "docs/sidebar.png")


def main() -> None:
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        os.environ["XDG_STATE_HOME"] = os.environ["XDG_CONFIG_HOME"] = name
        (project := Path(name, "digits")).mkdir()
        os.chdir(project)
        with Server(project, Path(name, "jupyter")) as server:
            lab = Lab(chromium.launch(playwright).new_page(viewport=WINDOW))
            lab.visit(server)
            take(lab)


if __name__ == "__main__":
    main()
