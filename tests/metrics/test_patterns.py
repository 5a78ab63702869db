import io
import json
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tqdm import tqdm

from jupyter_expman import ExpmanError
from jupyter_expman.metrics.patterns import LineReader, Pattern, made_from, why_unmatched


def read(pattern, *pieces):
    reader = LineReader([pattern])
    found = [match for piece in pieces for match in reader.feed(piece)]
    return [tuple(match) for match in [*found, *reader.feed(b"", is_last=True)]]


@pytest.mark.parametrize(
    ("pattern", "line", "values", "step"),
    [
        ("step {step}: loss {loss}", "step   12:\tloss -1.5e-3, lr 1", {"loss": -0.0015}, 12),
        ("loss={loss}", "loss=  0.50", {"loss": 0.5}, None),
        ("loss {loss}", "val_loss 1 train/loss 2 loss 3.", {"loss": 3}, None),
        ("(a+b)* [{x}] $ {y}%", "(a+b)* [1] $ .5%", {"x": 1, "y": 0.5}, None),
        ("E = {val/e}", " E = -0.125D+02", {"val/e": -12.5}, None),
        ("it {step} x {x}", "it 12,000 x inf", {"x": math.inf}, 12000),
        ("{step},{a},{b}", "1,234,0.5", {"a": 234, "b": 0.5}, 1),
        ("{step},{a}", "5,100,0.3", {"a": 100}, 5),
        ("{n} samples", "took 1250 samples", {"n": 1250}, None),
        ("{}/{} ... val {v}", "3/10 eval 1 (slow) val 2", {"v": 2}, None),
        ("{'loss': {loss},", "{'loss': 0.25, 'epoch': 1.0}", {"loss": 0.25}, None),
        ("loss {loss}", "\x1b[1;31mloss\x1b[0m \x1b[32m0.5\x1b[0m", {"loss": 0.5}, None),
        ("r = {r}", " r = 0.125+101", {"r": 0.125e101}, None),
        ("r = {r} s", " r = -0.5000000-104 s", {"r": -0.5e-104}, None),
        ("rmse:{r}", "rmse:0.487+100.016", {"r": 0.487}, None),
        ("step {step} reward {r}", "step 1.1M reward 1.2k", {"r": 1200}, 1_100_000),
        ("T={t}K, {n}k rows", "T=300K, 5k rows", {"t": 300, "n": 5}, None),
        ("{e} eV", "E is \u22121.5e\u22123 eV", {"e": -0.0015}, None),
        ("x {x} n {n}", "x 1.5×10^-3 n 1_000", {"x": 0.0015, "n": 1000}, None),
        ("loss: {loss}", "aux.loss: 1 aux-loss: 2 loss: 3", {"loss": 3}, None),
        ("it ... loss {loss}", "it 1 val/loss 2 loss 3", {"loss": 3}, None),
        ("a {a} b {b}", "a tensor(0.5, grad_fn=<Mean>) b np.float32(2.)", {"a": 0.5, "b": 2}, None),
        ("'a': {a}, 'b': '{b}'", "{'a': '1e-05', 'b': '2'}", {"a": 1e-5, "b": 2}, None),
        ("{step} {a} ...", " 5 0.5 7 8", {"a": 0.5}, 5),
        ("précision {p}", "précision 9", {"p": 9}, None),
    ],
)
def test_a_pattern_is_plain_text_around_numbers(pattern, line, values, step):
    assert read(pattern, line.encode()) == [(values, step)]


def test_a_progress_bar_gives_a_point_for_each_change_and_plain_lines_one_each():
    bar = b"\r 10%|# | loss=0.5\r 20%|##| loss=0.5\r 30%|##| loss=0.4\r 40%|##| loss=0.4\n"
    plain = b"loss=0.4\r\nloss=0.4\r\n"
    assert [v["loss"] for v, _ in read("loss={loss}", bar, plain)] == [0.5, 0.4, 0.4, 0.4]


@given(
    st.lists(st.floats(allow_nan=False), max_size=5),
    st.integers(1, 9),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_number_is_read_however_the_output_is_cut(values, size, end):
    data = "".join(f"é {value!r} s{end}" for value in values).encode()
    pieces = [data[at : at + size] for at in range(0, len(data), size)]
    assert [found["x"] for found, _ in read("é {x}", *pieces)] == values


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("loss", "names no metric"),
        ("step {step}", "names no metric"),
        ("loss {loss:.4f}", "only a metric's name"),
        ("{a} {a}", "twice"),
        ("{a}{b}", "nothing between"),
        ("{a} loss {b", "does not close {b"),
    ],
)
def test_a_pattern_that_cannot_work_is_refused(pattern, words):
    with pytest.raises(ExpmanError, match=words):
        Pattern(pattern)


@pytest.mark.parametrize(
    ("output", "pattern"),
    [
        ("using 4 cores\nenergy = -3.2\n", "energy = {energy}"),
        (
            "iter 1: loss 4.1, time 3ms\niter 2: loss 4, time 2ms\nstep 5: train loss 3.9, val loss 4.0\n",
            "step {step}: train loss {train_loss}, val loss {val_loss}",
        ),
        (
            "| end of epoch   1 | time:  5.2s | valid loss  6.1 |",
            "epoch {step} | time: {time} ... valid loss {valid_loss}",
        ),
        ("{'loss': 0.5, 'epoch': 1.5}", "loss': {loss} ... epoch': {epoch}"),
    ],
)
def test_a_pattern_is_made_from_a_trials_own_output(output, pattern):
    assert made_from(output).pattern == pattern
    assert read(pattern, output.encode())


def test_a_decimal_comma_is_not_misread():
    assert read("loss {loss}", b"loss 0,123") == []


def test_output_with_no_named_number_gives_no_pattern():
    assert made_from("hello\n42\n") is None
    assert "printed no number" in why_unmatched(Pattern("loss {x}"), "hello\n")


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        ("{a} {b}", "Histogram: 1 0"),
        ("{a} {b}", "1 0 0 0"),
        ("{a} {b}", "4 4 atoms"),
        ("{a},{b}", "shape 3,4"),
        ("time {t}", "time 01:30"),
        ("{n} steps", "1,5 steps"),
        ("{n} steps", "v1e-5 steps"),
        ("loss {loss}", "loss tensor([0.5, 0.6])"),
    ],
)
def test_a_part_of_something_else_is_not_read(pattern, line):
    assert read(pattern, line.encode()) == []


def test_bare_columns_that_are_too_few_say_how_to_pass_over_the_rest():
    assert "--parse '{step} {a} ...'" in why_unmatched(Pattern("{step} {a}"), "1 0.5 7\n")


@pytest.mark.parametrize(
    ("lines", "words"), [(b"x 950\nx 1.2K\n", "{x}K"), (b"x 950ms\nx 1.2s\n", "from ms to s")]
)
def test_a_number_of_unclear_size_is_nan_and_says_why(lines, words):
    reader = LineReader(["x {x}"])
    assert [str(values["x"]) for values, _ in reader.feed(lines)] == ["950.0", "nan"]
    assert words in reader.patterns[0].doubts["x"]


def test_equal_lines_above_bars_are_all_points_and_the_bars_own_numbers_are_one():
    screen = io.StringIO()
    for _ in tqdm(range(3), file=screen, mininterval=0, postfix={"lr": 0.1}):
        for _ in tqdm(range(2), file=screen, mininterval=0, leave=False):
            tqdm.write("acc 0.5", file=screen)
    printed = screen.getvalue().encode()
    assert (len(read("acc {acc}", printed)), len(read("lr={lr}", printed))) == (6, 1)


def test_a_line_that_is_drawn_again_in_its_place_is_one_point():
    printed = b"loss 1\n" + b"\x1b[1A\x1b[2Kloss 1\n" * 3 + b"\x1b[Floss 2\nloss 2\n"
    assert [values["loss"] for values, _ in read("loss {loss}", printed)] == [1, 2, 2]


PRINTED = Path(__file__).parents[1] / "data" / "printed"
HISTORIES = json.loads((PRINTED / "histories.json").read_text())


@pytest.mark.parametrize("library", HISTORIES)
def test_the_suggested_pattern_reads_the_validation_scores_of_real_libraries(library):
    printed, (name, scores) = (PRINTED / f"{library}.out").read_bytes(), HISTORIES[library]
    found = read(made_from(printed.decode()).pattern, printed)
    best_again = scores[-1:] * (library == "lightgbm")  # which it prints as it ends
    assert [values[name] for values, _ in found] == pytest.approx(scores + best_again, abs=1e-4)


@pytest.mark.parametrize(
    "line",
    [
        '{"step": 3, "val_loss": 0.5}',
        '{"step":3,"tag":"a","val_loss":0.5}',
        '{"step": 3, "val_loss": "0.5"}',
        "step 3 val_loss tensor(0.5000, device='cuda:0', grad_fn=<MseLossBackward0>) lr 1",
        "step=3 size=2B val_loss=np.float64(0.5)",
    ],
)
def test_a_pattern_is_suggested_for_json_quotes_and_tensors(line):
    ((values, step),) = read(made_from(line).pattern, line.encode())
    assert (values["val_loss"], step) == (0.5, 3)
