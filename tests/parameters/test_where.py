import itertools
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_expman import ExpmanError, uniform
from jupyter_expman.parameters import grid
from jupyter_expman.parameters.where import Where

from .specs import spec_of, trials_of


def test_a_grid_keeps_what_passes_in_the_order_of_nested_loops():
    params = {"heads": [2, 4], "seed": [0, 1], "hidden": [16, 32], "c": 7}
    assert [tuple(t.values()) for t in trials_of(params, where="hidden >= heads * 8")] == [
        t for t in itertools.product([2, 4], [0, 1], [16, 32], [7]) if t[2] >= t[0] * 8
    ]
    assert (
        grid.describe(spec_of(params, where="hidden >= heads * 8"), None)
        == "6 trials, from 2 values of heads × 2 values of seed × 2 values of hidden, where hidden >= heads * 8"
    )


@pytest.mark.parametrize(
    ("name", "values", "where", "kept"),
    [
        ("optim.lr", [1, 2, 3], "1 < optim.lr <= 2.5e0", [2]),
        ("+optim.lr", [1, 2], "optim.lr == 2", [2]),
        ("batch-size", [1, 2], "batch-size - 1 and batch_size", [2]),
        ("lambda", [1, 2], "lambda > 1", [2]),
        ("größe", [1, 2], "'é' != 'größe.x' and größe > 1", [2]),
        ("opt", ["adam", "sgd", "a.b"], "opt in ('sgd', 'a.b')", ["sgd", "a.b"]),
        ("opt", ["adam", "adamw", "sgd"], "'adam' in opt and opt != adamw", ["adam"]),
        ("act", [abs, round], "act == 'round'", ["round"]),
        ("clip", [None, 1, 9], "clip is None\n or clip < 5", [None, 1]),
        ("bias", [True, False], "not bias == true", [False]),
        ("layers", [[8], [8, 4], (4, 2)], "len(layers) == 2 and layers[-1] > 2", ["[8, 4]"]),
        ("layers", [[8], [8, 4]], "layers != [8]", ["[8, 4]"]),
    ],
)
def test_names_and_values_of_every_kind_can_be_tested(name, values, where, kept):
    assert [t[name] for t in trials_of({name: values}, where=where)] == kept


@pytest.mark.parametrize(
    ("where", "words", "marked"),
    [
        ("lr > 0 and hiden > 1", "no parameter 'hiden'. Did you mean 'hidden'", "hiden > 1"),
        ("'é' == optim.lrr", "Did you mean 'optim.lr'", "optim.lrr"),
        ("hidden = 3", "Write == for =", "= 3"),
        ("lr > 0 && hidden", "Write and for &&", "&& hidden"),
        ("1 < (lr & hidden)", "Write `and` for &", "lr & hidden)"),
        ("lr > > 1", "Write a test", "> 1"),
        ("lr or __import__('os')", "It takes parameters", "__import__('os')"),
        ("lr or ().__class__", "It takes parameters", "().__class__"),
        ("lr or [x for x in lr]", "It takes parameters", "[x for x in lr]"),
    ],
)
def test_a_mistake_is_pointed_at(where, words, marked):
    with pytest.raises(ExpmanError, match=words) as caught:
        grid.build({"lr": 1, "hidden": 1, "optim.lr": 1}, where=where)
    _, line, mark = str(caught.value).splitlines()
    assert line[mark.index("^") :] == marked


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("9**9**9 > x", "too large"),
        ("(9**300)**300 > x", "too large"),
        ("'a' * 10**12", "needs numbers"),
        ("'%9999999999d' % x", "needs numbers"),
        ("-" * 900 + "x", "nested too deeply"),
        ("x+" * 900 + "x", "over 1,000 characters"),
        ("1 / x", "for x=0: division by zero"),
    ],
)
def test_no_test_takes_long_or_fails_without_a_reason(where, words):
    with pytest.raises(ExpmanError, match=words):
        grid.build({"x": [1, 0]}, where=where)


@pytest.mark.parametrize(
    ("params", "strategy"),
    [
        ({"x": [1, 2]}, None),
        ({"x": [1, 2]}, "bayes"),
        ({"x": uniform(0, 1)}, None),
        ([{"x": 1}], None),
    ],
)
def test_a_test_that_nothing_passes_is_refused(params, strategy):
    with pytest.raises(ExpmanError, match=r"No .* passes where='x > 2'"):
        grid.build(params, strategy, "x > 2")


def test_a_huge_grid_is_accepted_if_little_of_it_passes():
    params = {"a": range(300), "b": range(300), "c": range(10)}
    assert spec_of(params, where="a == b").size == 3000
    with pytest.raises(ExpmanError, match="897,000 trials that pass where"):
        grid.build(params, where="a != b")
    with pytest.raises(ExpmanError, match="would have to test"):
        grid.build({"a": range(10**4), "b": range(10**4)}, where="a == b")


def _joined(operators, inner):
    return st.tuples(inner, st.sampled_from(operators), inner).map(" ".join)


EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "0", "2", "0.5", "True", "a ** 2"]),
    lambda inner: (
        _joined(["+", "-", "*", "/", "//", "%", "<", "<=", "==", "!=", ">", "and", "or"], inner)
        | st.builds(
            str.format,
            st.sampled_from(["({})", "(not {})", "-{}", "max({}, b)", "(a not in ({}, 1))"]),
            inner,
        )
    ),
    max_leaves=8,
)


@given(EXPRESSIONS, st.integers(-3, 3), st.floats(-3, 3))
def test_it_agrees_with_python(text, a, b):
    where, values = Where(text, {"a": [a], "b": [b]}), {"a": a, "b": b}
    try:
        expected = bool(eval(text, dict(values)))
    except ZeroDivisionError:
        with pytest.raises(ExpmanError, match="cannot be evaluated"):
            where.passes(values)
    else:
        assert where.passes(values) is expected


@given(st.text("ab019.e _'\"\\()[]{},:*/%<>=!-+~@#é\0\n", max_size=12))
def test_any_text_gives_an_answer_or_a_message(text):
    with suppress(ExpmanError):
        assert Where(text, {"a": [1], "b": ["x"]}).passes({"a": 1, "b": "x"}) in (True, False)
