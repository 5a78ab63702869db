"""Plays random sequences of what a user can do to a run, against a small model of the results.

A new feature joins in as one more method with `@action`. To look further than the suite does, set
EXPMAN_SEQUENCES to a range of seeds, such as 100-200.
"""

import copy
import os
import random
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import mean

import pytest

import jupyter_expman as expman
from jupyter_expman.views.protocol import replies

from ..support import inside
from ..support.commands import shell

FIRST, LAST = map(int, os.environ.get("EXPMAN_SEQUENCES", "0-2").split("-"))
STEPS = 24
KS, SEEDS = range(4), range(3)


def make_functions():
    """They name nothing in this module, so that a run does not freeze all the tests."""

    def scores(k, seed, step):
        """No two are equal, and each seed favours another `k`."""
        acc = [[90, 40, 41], [80, 70, 72], [60, 85, 50], [20, 30, 99]][k][seed] + step / 100
        return {"acc": acc, "size": 7 * k % 4 + seed / 10 + step / 1000}

    def train(trial, k, seed=0, epochs=1):
        step, fails = map(int, os.readlink("../weather").split())
        if not trial.restore() and fails:
            raise ValueError("bad weather")
        trial.log(acc=(own := scores(k, seed, step))["acc"])
        trial.checkpoint(epochs)
        with open("log.csv", "a") as log:  # which all trials of all runs write
            log.write(f"step,size\n0,{own['size']}\n")
        return {"model": [k, seed, step]}

    def rescored(t):
        return {"test": -scores(*t.model())["acc"]}

    return scores, train, rescored


scores, train, rescored = make_functions()


@dataclass
class Trial:
    k: int
    seed: int
    status: str = "queued"
    metrics: dict = field(default_factory=dict)
    model: list | None = None
    where: str = "nowhere"  # its model: in the "job folder", or in the "project"
    owes_restart: bool = False  # one has failed, so it shows the result from before
    epochs: int = 1
    parent: int | None = None
    source: list | None = None  # the model that its parent had
    origin: tuple = ()  # the epochs of its ancestors
    is_thinned: bool = False

    @property
    def values(self):
        return self.k, self.seed, self.epochs

    @property
    def setting(self):
        return self.k, self.epochs, self.origin


@dataclass
class Run:
    real: expman.Run
    kind: str
    trials: list
    objective: tuple = ("maximize", "acc")
    extensions: set = field(default_factory=set)

    def refusal(self):
        is_tracked = self.kind == "tracked"
        return pytest.raises(expman.ExpmanError, match="track") if is_tracked else nullcontext()

    def scored(self):
        """By setting, then by trial: the score, so that higher is better."""
        (way, metric), found = self.objective, {}
        for number, trial in enumerate(self.trials):
            if metric in trial.metrics:
                score = trial.metrics[metric] * (1 if way == "maximize" else -1)
                found.setdefault(trial.setting, {})[number] = score
        return found

    def beats(self, one, other):
        """Return None where the seeds are not simply those that both have, once each."""
        ours, theirs = ({self.trials[n].seed: x for n, x in own.items()} for own in (one, other))
        if len(ours) == len(one) and len(theirs) == len(other) and (shared := {*ours} & {*theirs}):
            return mean(ours[seed] for seed in shared) > mean(theirs[seed] for seed in shared)
        return None


ACTIONS = []


def action(method):
    ACTIONS.append(method)
    return method


class Project:
    def __init__(self, folder, source):
        self.folder, self.source, self.runs = folder, source, []
        self.step, self.fails = 0, False

    def begin_step(self):
        self.step, self.fails = self.step + 1, self.source.random() < 0.25
        (self.folder / "weather").unlink(missing_ok=True)
        (self.folder / "weather").symlink_to(f"{self.step} {self.fails:d}")

    def train(self, run, trials):
        run.real.wait()
        for trial in trials:
            fails = self.fails if trial.parent is None else self.lacks_parent(run, trial)
            trial.owes_restart = fails and trial.status == "complete"
            if not fails:
                trial.is_thinned = False
                trial.status, trial.model = "complete", [trial.k, trial.seed, self.step]
                trial.metrics, trial.where = scores(*trial.model), "job folder"
            elif not trial.owes_restart:
                trial.status = "error"

    def lacks_parent(self, run, trial):
        """A checkpoint may outlast the result that it belongs to. If it has not, the child says so."""
        parent = run.trials[trial.parent]
        if parent.model == trial.source and parent.where != "nowhere":
            return False
        number = next(n for n, one in enumerate(run.trials) if one is trial)
        return "cannot continue" in run.real.trials[number].attempts[-1].reason

    def submit(self):
        ks, seeds = self.source.sample(KS, 2), self.source.choice([[0], [0, 1]])
        space = {"k": ks, "seed": seeds} if seeds[1:] else {"k": ks}
        real = expman.run(train, space, maximize="acc", cluster="local", again=True)
        self.runs.append(run := Run(real, "ordinary", [Trial(k, s) for k in ks for s in seeds]))
        self.train(run, run.trials)

    def track(self):
        with expman.track("train", {"k": 0, "seed": 0}, maximize="acc") as trial:
            trial.log(own := scores(0, 0, self.step))
            real = expman.get("train").rank(minimize="size")
        trials = [Trial(0, 0, "complete", own)]
        self.runs.append(Run(real, "tracked", trials, ("minimize", "size")))

    @action
    def start_another(self, run):
        self.source.choice([self.submit, self.track])()

    @action
    def extend(self, run):
        name, top = self.source.choice([("k", None), ("seed", None), ("seed", 1)])
        value = self.source.choice(KS if name == "k" else SEEDS)
        kept = [t for t in run.trials if t.status != "discarded"]
        if top and not run.scored():
            return
        best = self.best_of(run) if top else None
        with run.refusal():
            run.real.extend({name: [value]}, top=top)
            others = best or kept or run.trials
            wanted = dict.fromkeys(replace(t, **{name: value}).values for t in others)
            if (call := (name, value, top and run.objective)) in run.extensions:
                wanted = [w for w in wanted if w in {t.values for t in run.trials if not t.origin}]
            had = {t.values for t in kept if not t.origin}
            new = [Trial(*w[:2], epochs=w[2]) for w in wanted if w not in had]
            run.trials += new
            run.extensions |= {call} if new else set()
            self.train(run, new)

    def best_of(self, run):
        best = run.trials[run.real.best.number]
        return [t for t in run.trials if t.status != "discarded" and t.setting == best.setting]

    @action
    def continue_the_best(self, run):
        if run.kind == "tracked" or not run.scored():
            return
        best, epochs = self.best_of(run), 1 + self.step
        new = [
            Trial(
                t.k, t.seed, epochs=epochs, parent=n, source=t.model, origin=(*t.origin, t.epochs)
            )
            for n, t in enumerate(run.trials)
            if any(t is one for one in best) and t.where != "nowhere"
        ]
        with (
            nullcontext() if new else pytest.raises(expman.ExpmanError, match="cannot be continued")
        ):
            run.real.extend({"epochs": [epochs]}, top=1, from_checkpoint=True)
        run.trials += new
        self.train(run, new)
        for child in run.real.trials[len(run.trials) - len(new) :]:
            theirs = run.real.trials[run.trials[child.number].parent].history()["acc"].dropna()
            assert child.history()["acc"].dropna().tolist()[:-1] == theirs.tolist()

    @action
    def keep_the_best(self, run):
        if not (scored := run.scored()):
            with pytest.raises(expman.ExpmanError, match="has a score"):
                run.real.cleanup(keep_best=1)
            return
        best, had_all = self.best_of(run), not any(t.is_thinned for t in run.trials)
        to_come = [t for t in run.trials if t.status == "error" or t.owes_restart]
        to_come += [t for t in run.trials if t.model and run.objective[1] not in t.metrics]
        run.real.cleanup(force=True, keep_best=1)
        for number, trial in enumerate(run.trials):
            if inside.state(run.real).was_thinned(number) and not trial.is_thinned:
                is_safe = trial.setting in {t.setting for t in (*best, *to_come)}
                assert trial.status == "discarded" or not is_safe
                trial.is_thinned, trial.where = True, "nowhere"
            trial.where = trial.where.replace("job folder", "project")
        if had_all and not to_come and run.kind != "tracked":
            assert {t.setting for t in run.trials if not t.is_thinned} & {*scored} <= {
                t.setting for t in run.trials if t.status == "discarded"
            } | {best[0].setting}

    @action
    def restart(self, run):
        number = self.source.randrange(len(run.trials))
        with run.refusal():
            run.real.trials[number].restart()
            self.train(run, [run.trials[number]])

    @action
    def discard(self, run):
        trial = run.trials[number := self.source.randrange(len(run.trials))]
        run.real.trials[number].discard()
        run.trials[number] = replace(
            trial, status="discarded", metrics={}, model=None, where="nowhere", owes_restart=False
        )

    @action
    def resume(self, run):
        with run.refusal():
            run.real.resume()
            self.train(run, [t for t in run.trials if t.status == "error" or t.owes_restart])

    @action
    def evaluate(self, run):
        if not any(t.status == "complete" and not t.is_thinned for t in run.trials):
            with pytest.raises(expman.ExpmanError, match="nothing to evaluate"):
                run.real.evaluate(rescored)
            return
        run.real.evaluate(rescored)
        for trial in run.trials:
            if trial.where != "nowhere":
                trial.metrics["test"] = -trial.metrics["acc"]

    @action
    def rank(self, run):
        way, metric = self.source.choice(
            [("maximize", "acc"), ("minimize", "size"), ("maximize", "test")]
        )
        is_known = any(metric in trial.metrics for trial in run.trials)
        with nullcontext() if is_known else pytest.raises(expman.ExpmanError, match="no metric"):
            run.real.rank(**{way: metric})
            run.objective = way, metric

    @action
    def download_best(self, run):
        if run.scored() and (best := run.trials[run.real.best.number]).where == "job folder":
            shell(f"download {run.real.id} --best")
            best.where = "project"

    @action
    def clean_up(self, run):
        at_risk = [trial for trial in run.trials if trial.where == "job folder"]
        if at_risk:
            with pytest.raises(expman.ExpmanError, match="not downloaded"):
                run.real.cleanup()
            if self.source.random() < 0.5:
                run.real.download()
                for trial in at_risk:
                    trial.where = "project"
                at_risk = []
        run.real.cleanup(force=bool(at_risk))
        for trial in at_risk:
            trial.where = "nowhere"

    @action
    def export_and_import(self, run):
        shell(f"export {run.real.id} --to {(archive := self.folder / f'{self.step}.zip')}")
        shell(f"import {archive}")
        for trial in run.trials:
            trial.where = trial.where.replace("job folder", "project")
        kind = "tracked" if run.kind == "tracked" else "imported"
        trials, extensions = copy.deepcopy(run.trials), set(run.extensions)
        self.runs.append(Run(expman.get("train"), kind, trials, run.objective, extensions))

    @action
    def delete(self, run):
        if len(self.runs) > 1:
            self.runs.remove(run)
            self.check_models(run)
            run.real.delete()

    def check_table_and_star(self, run):
        real, scored = expman.get(run.real.id), run.scored()
        rows = [row.dropna().to_dict() for _, row in real.table().iterrows()]
        assert [{"seed": 0, "epochs": 1, "parent": None, **row} for row in rows] == [
            {name: getattr(t, name) for name in ("status", "k", "seed", "epochs", "parent")}
            | t.metrics
            for t in run.trials
        ]
        table = replies.run_table(inside.stored(real))
        assert [row["download"] == "available" for row in table["trials"]] == [
            trial.where == "job folder" for trial in run.trials
        ]
        if not scored:
            assert (table["best"], table["lead"]) == (None, "")
            return
        best = real.best.number
        own = scored.pop(run.trials[best].setting)
        assert best == table["best"] == max(own, key=own.get)
        for k, other in scored.items():
            rivals = [own, *(theirs for name, theirs in scored.items() if name != k)]
            assert not all(run.beats(other, rival) for rival in rivals)
        if groups := table["seeds"]:
            (row,) = [row for row in groups["groups"] if row["number"] == groups["best"]]
            assert best in row["members"]
            assert abs(groups["best_score"]["mean"]) == pytest.approx(abs(mean(own.values())))

    def check_comparison(self):
        """The table of all runs has every trial, and each run that is ranked alike is led by its ★."""
        stored = [inside.stored(expman.get(run.real.id)) for run in self.runs]
        order = replies.order(stored)["trials"]
        assert sorted(order) == [
            (n, t) for n, run in enumerate(self.runs) for t in range(len(run.trials))
        ]
        for place, run in enumerate(stored):
            best = replies.run_table(run)["best"]
            if (
                best is not None
                and run.snapshot().spec.objectives == stored[0].snapshot().spec.objectives
            ):
                assert next(number for of, number in order if of == place) == best

    def check_models(self, run):
        """Loading a model downloads it, so this comes only when a run's story is over."""
        for real, trial in zip(run.real.trials, run.trials, strict=True):
            with pytest.raises(expman.ExpmanError) if trial.where == "nowhere" else nullcontext():
                assert real.model() == trial.model


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_any_sequence_of_actions_keeps_the_table_the_star_and_the_models_right(seed, tmp_path):
    project, played = Project(tmp_path, source := random.Random(seed)), Counter()
    project.begin_step()
    [project.submit, project.submit, project.track][seed % 3]()
    if seed % 3 == 1:
        project.export_and_import(project.runs[0])
    for _ in range(STEPS):
        project.begin_step()
        (act,) = source.choices(ACTIONS, [1 / (1 + played[act]) ** 3 for act in ACTIONS])
        run = source.choice([*project.runs, *project.runs[-1:] * 2])
        played[act] += 1
        print(f"STEP {project.step}: {act.__name__} {run.kind} {run.real.id}, {project.fails=}")
        act(project, run)
        assert [one.id for one in expman.runs("train")] == [one.real.id for one in project.runs]
        for run in project.runs:
            project.check_table_and_star(run)
        project.check_comparison()
    for run in project.runs:
        project.check_models(run)
    for run in expman.runs():
        run.delete()
    assert (expman.runs(), list(Path("expman_runs/.jobs").glob("*"))) == ([], [])
