"""Which checkpoint of several ranks counts, whatever the order in which they save and die."""

from jupyter_expman.store.checkpoint_index import Index
from jupyter_expman.worker.board.ledger import WAIT, Ledger


class Attempt:
    """Two ranks, and the disk that they leave to the next attempt."""

    def __init__(self, before=None):
        self.index, self.disk = (before.index, set(before.disk)) if before else (None, set())
        self.number = before.number + 1 if before else 1
        self.ledger = Ledger(self.index, "", self.disk, self.number, 1, self.commit)

    def commit(self, index):
        self.index = index

    def save(self, rank, state, looks=0):
        if (serial := self.ledger.begin(rank, 2, looks)) in (0, WAIT):
            return
        if self.ledger.claim(serial, state, 0):
            self.disk.add(state)
        old = self.ledger.wrote(rank, serial, state, f"note {state} {rank}")
        self.disk -= set(old)

    def restore(self, rank):
        fields, _ = self.ledger.restore(rank)
        self.ledger.restored(rank, 2, "")
        state = fields and (fields["states"][rank] or fields["states"][0])
        assert not fields or Index.of(fields).states[0] in self.disk
        return state

    def after_a_kill(self):
        later = Attempt(self)
        return [later.restore(0), later.restore(1)]


def test_a_checkpoint_counts_once_every_saving_rank_has_written_it():
    first = Attempt()
    first.save(1, "b1")
    assert first.after_a_kill() == [None, None]
    first.save(0, "a1")
    first.save(0, "a2")
    assert first.after_a_kill() == ["a1", "b1"]
    second = Attempt(first)
    second.save(0, "a3")
    assert second.after_a_kill() == ["a1", "b1"]
    second.save(1, "b3")
    assert (second.after_a_kill(), second.disk) == (["a3", "b3"], {"a3", "b3"})


def test_a_rank_that_is_far_ahead_keeps_only_a_few():
    attempt = Attempt()
    attempt.save(1, "b0")
    for n in range(50):
        attempt.save(0, f"a{n}")
    assert len(attempt.disk) == 5
    assert "Rank 0 saved 50 checkpoints, but rank 1 saved 1" in attempt.ledger.complaints()[0]
    for n in range(1, 50):
        attempt.save(1, f"b{n}")
    assert (attempt.disk, attempt.ledger.complaints()) == ({"a49", "b49"}, [])


def test_a_slow_rank_restores_what_the_others_did_though_they_have_saved_since():
    first = Attempt()
    first.save(0, "old")
    first.ledger.settle({1}, 2)
    second = Attempt(first)
    assert second.restore(0) == "old"
    for state in ("new", "newer", "newest"):
        second.save(0, state)
    assert [second.restore(1), second.restore(1), second.restore(0)] == ["old", "newest", "newest"]


def test_a_restore_waits_for_the_rest_of_the_checkpoint_that_its_rank_has_saved():
    attempt = Attempt()
    attempt.save(1, "b")
    assert attempt.ledger.restore(1) is WAIT
    attempt.save(0, "a")
    assert attempt.restore(1) == "b"


def alone():
    """Rank 0 has saved twice. Rank 1 is far behind, or saves nothing."""
    attempt = Attempt()
    attempt.save(0, "a1")
    assert attempt.after_a_kill() == [None, None]
    attempt.save(0, "a2")
    return attempt


def resumed(before):
    attempt = Attempt(before)
    assert attempt.restore(0) == attempt.restore(1) is not None
    return attempt


def test_a_rank_that_was_only_late_gives_no_result_with_the_state_of_rank_0():
    (late := alone()).ledger.begin(1, 2, 0)
    assert late.after_a_kill() == [None, None]

    (between := resumed(alone())).save(0, "a3")
    (saves := resumed(between)).save(1, "b")
    assert ("before rank 1" in saves.ledger.fault, saves.index) == (True, None)

    never_saves = ended(resumed(alone()))
    assert "Rank 1 was given" in never_saves.ledger.fault


def ended(attempt):
    attempt.ledger.settle({0, 1}, 2)
    attempt.ledger.vouch()
    attempt.disk -= set(attempt.ledger.close([]))
    return attempt


def test_a_trial_that_is_killed_after_its_last_checkpoint_repeats_only_that_one():
    first = alone()
    for n in range(3, 50):
        first.save(0, f"a{n}")
    assert first.disk == {"a48", "a49"}
    second = ended(resumed(first))
    assert second.after_a_kill() == ["a48", "a48"]
    (third := resumed(second)).save(0, "a49 again")
    assert (ended(third).ledger.fault, third.disk) == ("", {"a49 again"})

    (late := resumed(second)).save(1, "b49")
    assert ("start over" in late.ledger.fault, late.index) == (True, None)


def test_a_rank_that_a_launcher_starts_again_may_have_been_late_too():
    (attempt := alone()).ledger.realign()
    assert attempt.restore(1) == "a2"
    attempt.ledger.settle({0}, 1)
    attempt.ledger.vouch()
    assert (bool(attempt.ledger.fault), attempt.index) == (True, None)


def test_a_trial_goes_on_for_good_once_the_others_have_returned_without_saving():
    (second := resumed(alone())).save(0, "a3")
    second.ledger.settle({1}, 2)
    for attempt in (second, resumed(second)):
        attempt.ledger.vouch()
        assert (attempt.ledger.fault, attempt.after_a_kill()) == ("", ["a3", "a3"])


def test_the_only_checkpoint_of_rank_0_counts_in_time_or_when_the_others_ask_for_it():
    waited, asked = Attempt(), Attempt()
    waited.save(0, "a")
    waited.ledger.now += 10
    waited.ledger.settle()
    asked.save(0, "a")
    assert (waited.after_a_kill(), asked.restore(1)) == (["a", "a"], "a")
    assert (waited.index.is_in_doubt, asked.index.is_in_doubt) == (True, False)


def test_processes_that_a_launcher_starts_again_count_their_checkpoints_alike():
    attempt = Attempt()
    for rank, state in [(1, "b1"), (0, "a1"), (0, "a2")]:
        attempt.save(rank, state)
    attempt.ledger.realign()
    attempt.save(1, "b3")
    assert attempt.after_a_kill() == ["a1", "b1"]
    attempt.save(0, "a3")
    assert attempt.after_a_kill() == ["a3", "b3"]


def test_all_ranks_can_save_at_a_stop_after_rank_0_has_saved_alone():
    attempt = Attempt()
    for epoch in range(3):
        attempt.save(0, f"a{epoch}", looks=epoch)
    attempt.save(1, "last b", looks=3)
    assert attempt.after_a_kill() == ["a2", "a2"]
    attempt.save(0, "last a", looks=3)
    assert (attempt.after_a_kill(), attempt.ledger.complaints()) == (["last a", "last b"], [])
