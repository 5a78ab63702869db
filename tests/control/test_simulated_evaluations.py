"""An evaluation that follows a live run, in the simulator."""

from collections import Counter

import pytest

from jupyter_expman.control import following

from .simulator.run import play
from .simulator.world import Violation


def test_a_hundred_evaluations():
    worlds = [play(seed, follows=True, budget=seed % 10 == 9) for seed in range(100)]
    assert Counter(world.user.shown.status for world in worlds)["complete"] > 70
    assert sum(len(world.followed.results) for world in worlds) > 200


@pytest.mark.parametrize(
    ("owner", "name", "wrong", "found"),
    [
        (following.Follower, "_go_to_sleep", lambda self: None, "idles while the run trains"),
        (following.Waker, "tend", lambda self: None, "a result is not taken"),
        (following, "LATE_FILE_S", 0, "a result is not scored"),
    ],
)
def test_the_referee_finds_a_wrong_rule(monkeypatch, owner, name, wrong, found):
    monkeypatch.setattr(owner, name, wrong)
    plays = (play(seed, follows=True, kinds=["skew_clock"], faults=1) for seed in range(200))
    with pytest.raises(Violation, match=found):
        list(plays)
