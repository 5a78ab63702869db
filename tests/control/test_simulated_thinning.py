"""Under every fault, `keep_best` deletes only what the journal has given up, and never the best."""

from jupyter_expman.model.standings import Standings

from .simulator.run import play


def test_forty_runs_keep_their_best_and_little_else():
    tidy = 0
    for seed in range(40):
        world = play(seed, keep_best=2, budget=seed % 5 == 0)
        state = world.user.shown
        settings = Standings.recorded(state.spec_now(world.spec), state).top(len(state.trials))
        best, others = ({n for s in own for n in s.trials} for own in (settings[:2], settings[2:]))
        assert world.deleted <= state.thinned.keys() <= others, seed
        assert best.isdisjoint(state.thinned), seed
        tidy += bool(others) and world.deleted == others
    assert tidy > 20
