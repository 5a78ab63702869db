import itertools

import pytest

from benchmarks import chaos

from .running import need_site


def test_a_short_chaos_run_ends_as_an_undisturbed_one():
    need_site()
    result = chaos.on_hosts("nfs", seed=1, trials=40, faults=12, cache_s=10)
    assert result.violations == []
    assert result.attempts > 40


@pytest.mark.slow_site
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("first_seed", [1, 101])
@pytest.mark.parametrize("cache", ["nfs", "bindfs"])
def test_a_quarter_of_300_faults_change_no_result(cache, first_seed):
    need_site()
    struck, seeds = 0, itertools.count(first_seed)
    while struck < 75:
        result = chaos.on_hosts(cache, seed=next(seeds), trials=200, faults=80)
        print(result)
        assert result.violations == []
        assert result.faults
        struck += sum(result.faults.values())
