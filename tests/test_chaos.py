import pytest

from benchmarks.chaos import chaos


@pytest.mark.parametrize("cluster", ["local", "slurm"], indirect=True)
def test_a_short_chaos_run_ends_as_an_undisturbed_one(cluster):
    faults, walltime = (12, "8s") if cluster == "local" else (7, "10m")
    result = chaos(
        cluster, trials=30, faults=faults, seed=1, epoch_s=0.15, pool=2, walltime=walltime
    )
    assert result.violations == []
    assert sum(result.faults.values()) == faults
    assert result.attempts > 30
    assert result.drivers > 1
