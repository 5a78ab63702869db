import pytest

from jupyter_expman import ExpmanError
from jupyter_expman.model.names import check_experiment, parse_id
from jupyter_expman.model.units import parse_duration, parse_size


@pytest.mark.parametrize("text", ["16G", "16GB", "16 GiB", "16gb", " 16384M ", "0.015625T"])
def test_sizes_read_as_schedulers_count_them(text):
    assert parse_size("memory", text) == 16 << 30


@pytest.mark.parametrize(
    "text", ["90m", "1.5h", "1h30m", "1h 30min", "01:30:00", "0-01:30:00", "5400s", "90 minutes"]
)
def test_durations_read_as_people_write_them(text):
    assert parse_duration("walltime", text) == 5400


@pytest.mark.parametrize("value", ["10:00", "60", 60, "", "0h", "-1h", "soon", "1h30", "500ms"])
def test_an_unclear_duration_is_refused_by_name(value):
    with pytest.raises(ExpmanError, match=r"walltime=.*'4h'"):
        parse_duration("walltime", value)


@pytest.mark.parametrize("value", [16, "16", "0GB", "lots", "16,5GB"])
def test_an_unclear_size_is_refused_by_name(value):
    with pytest.raises(ExpmanError, match=r"memory=.*'16GB'"):
        parse_size("memory", value)


@pytest.mark.parametrize(
    "name",
    ["", ".", "..", "../x", "a/b", "a\\b", "a:1", ".jobs", "-x", " a", "a\nb", "a\0", "x" * 201],
)
def test_a_name_that_is_not_one_folder_is_refused(name):
    with pytest.raises(ExpmanError, match="cannot name an experiment"):
        check_experiment(name)


def test_ids_name_experiments_runs_and_trials():
    assert parse_id("digits") == ("digits", None, None)
    assert parse_id("Léa's 2/3") == ("Léa's 2", 3, None)
    assert parse_id("digits/3:0") == ("digits", 3, 0)
    assert parse_id("Le\u0301a:7") == ("Léa", None, 7)
