from jupyter_expman.store import needs
from jupyter_expman.store.layout import Layout


def test_a_result_is_needed_until_every_evaluation_has_scored_it_or_has_ended(tmp_path):
    folder, results = Layout(tmp_path), {0: 1, 1: 1, 2: 2}
    assert needs.needed(folder, results) == set()
    needs.begin(folder, "a", needs.Progress({"0": 1, "2": 1}))
    assert needs.needed(folder, results) == {1, 2}
    needs.tell(folder, "a", needs.Progress({"0": 1, "1": 1, "2": 1}))
    assert needs.needed(folder, results) == {2}
    needs.begin(folder, "b", needs.Progress({"1": 1}))
    assert needs.needed(folder, results) == {0, 2}
    (tmp_path / "evaluations/b/begun.json").write_text("{")
    assert needs.needed(folder, results) == {0, 1, 2}
    needs.end(folder, "b")
    needs.tell(folder, "b", needs.Progress())
    assert needs.needed(folder, results) == {2}
