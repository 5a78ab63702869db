from pathlib import Path

from playwright.sync_api import expect

from ..support.waiting import until
from .lab import SCREENSHOTS, View
from .real_sized import sweep


def test_the_magic_and_the_button_open_the_dialog_and_go_to_shows_the_real_tensorboard(lab, server):
    sweep(experiment="digits")
    lab.visit(server)
    lab.open_notebook("a.ipynb", ["%load_ext jupyter_expman\n%expman tensorboard digits"])
    lab.run_all()
    dialog = View(lab.dialog)
    expect(lab.dialog).to_contain_text(
        "NamedigitsOutput pathexpman_runs/digits/tensorboardStatusrunning"
    )
    expect(lab.dialog).to_contain_text(f"{server.url}expman/tensorboard/")
    lab.screenshot("tensorboard-dialog")
    with lab.page.context.expect_page() as opened:
        dialog.button("Go to").click()
    board = opened.value
    board.on("request", lab._note_request)
    expect(board.get_by_text("1/0 optimizer.learning_rate=").first).to_be_visible()
    board.locator("scalar-card line-chart").first.hover()
    until(
        lambda: (
            board.locator("scalar-card .x-axis")
            .first.text_content()
            .strip()
            .endswith(("110", "120"))
        )
    )
    board.screenshot(path=SCREENSHOTS / "tensorboard.png")
    board.close()
    dialog.button("Stop").click()
    expect(lab.dialog).to_contain_text("Statusstopped")
    lab.answer("Close")

    sidebar = lab.open_sidebar()
    sidebar.open_list()
    sidebar.button("TensorBoard for digits").click()
    expect(lab.dialog).to_contain_text("Statusrunning")
    dialog.button("Delete").click()
    expect(dialog.button("Delete")).to_be_disabled()
    assert [path.name for path in Path("expman_runs/digits").iterdir()] == ["1"]
