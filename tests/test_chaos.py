from benchmarks.chaos import chaos
from benchmarks.faults import OnThisMachine


def test_a_short_chaos_run_ends_as_an_undisturbed_one():
    result = chaos(
        OnThisMachine(), trials=30, faults=12, seed=1, epoch_s=0.15, pool=2, walltime="8s"
    )
    assert result.violations == []
    assert result.attempts > 30
    assert result.drivers > 1
