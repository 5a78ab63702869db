import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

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
