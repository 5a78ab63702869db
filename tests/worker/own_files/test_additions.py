import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_expman.worker.own_files import additions

rows = st.lists(st.integers(0, 5), min_size=1, max_size=6)
FORMS = {
    "list": lambda items: json.dumps(items),
    "columns": lambda items: json.dumps({"name": "é", "acc": items}, indent=4) + "\n",
    "csv": lambda items: "".join(f"{item},x\r\n" for item in ["\ufeffacc", *items]),
    "jsonl": lambda items: "".join(json.dumps({"acc": item}) + "\n" for item in items),
}


@given(st.sampled_from(list(FORMS)), rows, rows, rows)
def test_two_additions_to_one_version_both_last(form, old, theirs, ours):
    def text(items):
        return FORMS[form](items).encode()

    assert additions.adds(text(old), text(old + ours))
    assert not additions.adds(text(old + ours), text(old))
    merged = additions.merged(text(old), text(old + theirs), text(old + ours))
    assert merged == text(old + theirs + ours)


@pytest.mark.parametrize(
    ("old", "present", "new"),
    [
        (b"1", b"2", b"3"),
        (b"[1, 2]", b"[1, 2, 3]", b"[2]"),
        (None, b'{"epoch": 1}', b'{"epoch": 2}'),
        (None, json.dumps([*range(50)]).encode(), json.dumps([*range(50, 0, -1)]).encode()),
    ],
)
def test_versions_that_replace_each_other_are_not_mixed(old, present, new):
    assert additions.merged(old, present, new) is None


def test_a_table_whose_old_rows_were_written_in_another_way_gains_only_the_new_row():
    old = b"k,acc\n1,0.50\n"
    assert additions.merged(old, old + b"2,1\n", b"k,acc\n1,0.5\n3,1\n") == old + b"2,1\n3,1\n"
