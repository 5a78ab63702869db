import jupyter_expman as expman


def test_steps_are_put_in_order_and_of_two_points_at_one_step_the_later_stands():
    with expman.track("e") as trial:
        for step, value in [(3, 1), (1, 2), (3, 4)]:
            trial.log(loss=value, step=step)
        for step in (1, 2, 3):
            trial.log(acc=5 + step, step=step)
    history = expman.get("e").trials[0].history().fillna(0)
    assert history.reset_index().to_numpy().tolist() == [[1, 2, 6], [2, 0, 7], [3, 4, 8]]
    with expman.track("none"):
        pass
    assert expman.get("none").trials[0].history().empty
