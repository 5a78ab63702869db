"""The comparison with a release lets additions pass, and nothing else."""

import pytest

from . import compatibility

RUN = "(function, params=None, **options)"
LOG = "(mapping=None, **metrics)"


@pytest.mark.parametrize(
    ("then", "now", "options", "breaks"),
    [
        (RUN, "(function, params=None, *, pool=None, per_job=1)", ["pool"], False),
        (RUN, "(function, params=None, *, per_job=1)", ["pool"], True),
        (RUN, "(function, params=None, *, pool)", ["pool"], True),
        ("(a, *, b=1)", "(a=0, b=1, c=2)", None, False),
        ("(a, b=1)", "(a, *, b=1)", None, True),
        ("(a, b=1)", "(a, c=2, b=1)", None, True),
        ("(a, b=1)", "(a, b=2)", None, True),
        ("(a)", "(a, /)", None, True),
        ("(*ids)", "(first=None, *ids)", None, True),
        ("(*ids)", "()", None, True),
        (LOG, "(mapping=None)", None, True),
        (LOG, "(mapping=None, epoch=None, **metrics)", None, True),
        ("attribute", "attribute, assignable", None, False),
        ("attribute, assignable", "attribute", None, True),
        ("attribute", "()", None, True),
        ("class", None, None, True),
    ],
)
def test_a_name_may_only_take_more(then, now, options, breaks):
    assert bool(compatibility.of_name(then, now, options)) == breaks


def command(*arguments, **flags):
    return {"arguments": list(arguments), "flags": flags}


@pytest.mark.parametrize(
    ("then", "now", "breaks"),
    [
        (command("id"), command("[run]", "[more...]", new={"takes": "int"}), False),
        (command("[id]"), command("id"), True),
        (command("id"), command("id", "other"), True),
        (command("ids..."), command("id"), True),
        (command(pool={"takes": "int"}), command(pool={"takes": "string"}), False),
        (command(pool={"takes": "int"}), command(), True),
        (command(best={"takes": "nothing"}), command(best={"takes": "string"}), True),
        (command(env={"takes": "int", "repeatable": True}), command(env={"takes": "int"}), True),
        (command(pool={"takes": "int", "default": 2}), command(pool={"takes": "int"}), True),
        (command(), command(to={"takes": "string", "required": True}), True),
    ],
)
def test_a_command_may_only_take_more(then, now, breaks):
    assert bool(compatibility.of_command(then, now)) == breaks


@pytest.mark.parametrize(
    ("fields", "breaks"),
    [
        ({"id": "string", "best": "number", "new": "array"}, False),
        ({"id": "number", "best": "null"}, True),
        ({"id": "string"}, True),
    ],
)
def test_a_reply_may_only_gain_fields(fields, breaks):
    then = {"arguments": [], "fields": {"id": "string", "best": "null"}}
    assert bool(compatibility.of_route(then, {"arguments": [], "fields": fields})) == breaks
