"""A notebook that sweeps itself, and its trial's executed copy."""

from playwright.sync_api import expect


def test_a_notebook_sweeps_itself_and_the_view_opens_a_trials_copy(lab, server):
    lab.visit(server)
    sweep = "%load_ext jupyter_expman\n%expman run own.ipynb lr=21"
    lab.open_notebook("own.ipynb", ["lr = 1\nprint('twice is', 2 * lr)", sweep])
    lab.run_all()
    expect(lab.output(1)).to_contain_text("complete", timeout=60_000)
    (button := lab.open_sidebar().open_trial(0).button("Open files/own.ipynb")).click()
    expect(lab.page.get_by_text("twice is 42", exact=True)).to_be_visible()
    expect(button).to_be_visible()
    lab.screenshot("executed-copy")
