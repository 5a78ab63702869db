import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_expman import ExpmanError
from jupyter_expman.notebook.magic import arguments_of
from jupyter_expman.parameters.distributions import Distribution
from jupyter_expman.parameters.values import parse_params
from jupyter_expman.parameters.words import cell_as_line

literals = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=5,
)


def read(line, namespace=None):
    return parse_params(arguments_of(line), namespace)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1e-3,1e-2", [0.001, 0.01]),
        ("[64,64]", [[64, 64]]),
        ("[64, 64],(1, 2)", [[64, 64], (1, 2)]),
        (
            "loguniform:1e-4:1e-1,randint(-1, 4)",
            [Distribution("loguniform", 1e-4, 0.1), Distribution("randint", -1, 4)],
        ),
        ("[a,true],{k: v}", [["a", True], {"k": "v"}]),
        ("true,False,None", [True, False, None]),
        ("adam,data/a.csv,it's,007,'1'", ["adam", "data/a.csv", "it's", "007", "1"]),
        ("range(3),range(10, 30, 10),-1..1", [0, 1, 2, 10, 20, -1, 0, 1]),
    ],
)
def test_values_read_as_written(text, values):
    assert repr(read(f"x={text}")) == repr({"x": values})


@given(st.lists(literals, min_size=1, max_size=3), st.sampled_from([",", ", "]))
def test_any_literals_come_through_unchanged(values, comma):
    assert read(f"a={comma.join(map(repr, values))}  b=1 # c=2") == {"a": values, "b": [1]}


@given(st.text("ab=,.$#'\"()[]{} -1\\", max_size=12))
def test_any_line_is_read_or_refused_in_words(line):
    try:
        assert all(isinstance(values, list) for values in read(line, {"a": [1]}).values())
    except ExpmanError as error:
        assert str(error)  # noqa: PT017


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x=[1,2", "This [ is never closed.\n  x=[1,2\n    ^"),
        ("x = 1", "no spaces around the ="),
        ("x=1,uniform:1", "as in uniform:1:10 or uniform(1, 10).\n  x=1,uniform:1\n      ^"),
        ("x=1 y", "\n  x=1 y\n      ^"),
        ("x=$rates[3]", "there is no '3'"),
        ("x=5..1,3", "5..1 has no values"),
        ("x=[rates]", "Compute it in a variable"),
        ("x=1 x=2", "x is given twice"),
        ("x=np.logspace(-3,0,4)", "Compute it in a variable"),
        ("x=0.1..0.5", "works only with whole numbers"),
        ("x=$rate", "Did you mean 'rates'?"),
        ("x=0..999999999999999999999", "at most 100,000"),
    ],
)
def test_a_mistake_is_pointed_out(line, message):
    with pytest.raises(ExpmanError) as caught:
        read(line, {"rates": [1]})
    assert message in str(caught.value)


def test_a_forgotten_dollar_sign_is_pointed_out(capsys):
    assert read("lr=rates", {"rates": [1]}) == {"lr": ["rates"]}
    assert "For the variable, write $rates" in capsys.readouterr().err


def test_a_variable_is_followed_through_attributes_keys_and_items():
    cfg = {"lr": [1, 2], "opt": 3j}
    assert read("a=$cfg.lr b=$cfg['lr'][-1] c=$cfg.opt.imag", {"cfg": cfg}) == {
        "a": [1, 2],
        "b": [2],
        "c": [3],
    }


@given(st.lists(literals, min_size=1, max_size=3), st.sampled_from([",", " , ", ",\n"]))
def test_a_cell_has_one_setting_to_a_line(values, comma):
    cell = f"# it's a sweep\n  a = {comma.join(map(repr, values))}  # of (a\n\nb=[1,  # first\n  2]\n--note 'a # b'\n"
    *settings, option, note = arguments_of(cell_as_line(cell))
    assert (parse_params(settings, None), option, note) == (
        {"a": values, "b": [[1, 2]]},
        "--note",
        "a # b",
    )


@given(st.text("ab=,$#'\"([]) \n-1", max_size=12))
def test_any_cell_is_read_or_refused_in_words(cell):
    try:
        assert all(
            isinstance(values, list) for values in read(cell_as_line(cell), {"a": [1]}).values()
        )
    except ExpmanError as error:
        assert str(error)  # noqa: PT017


def test_a_mistake_in_a_cell_is_pointed_out_on_its_own_line():
    for cell, shown in [
        ("a = 1\nb = (1, 2]\nc = 3", "\n  b = (1, 2]\n           ^"),
        ("a = 1 2", "\n  a=1 2\n      ^"),
    ]:
        with pytest.raises(ExpmanError) as caught:
            cell_as_line(cell)
        assert str(caught.value).endswith(shown)
