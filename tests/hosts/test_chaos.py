"""Real faults on real processes, as the check on the simulator of tests/control."""

import pytest

from benchmarks import chaos
from benchmarks.faults import OnHosts, OnThisMachine

from .running import need_site

pytestmark = [pytest.mark.slow_site, pytest.mark.timeout(3600)]


def test_a_local_run_under_faults_ends_as_an_undisturbed_one():
    result = chaos.chaos(OnThisMachine(), 200, 60, seed=1, epoch_s=0.15, pool=4, walltime="20s")
    print(result)
    assert result.violations == []
    assert result.faults.keys() == set(OnThisMachine.kinds)
    assert sum(result.faults.values()) >= 45


@pytest.mark.parametrize("seed", [1, 101])
@pytest.mark.parametrize("cache", ["nfs", "bindfs"])
def test_a_run_on_four_hosts_under_faults_ends_as_an_undisturbed_one(cache, seed):
    need_site()
    result = chaos.on_hosts(cache, seed=seed, trials=200, faults=80)
    print(result)
    assert result.violations == []
    assert len(result.faults) >= len(OnHosts.kinds) - 1  # a scancel needs three jobs at work
    assert sum(result.faults.values()) >= 60
