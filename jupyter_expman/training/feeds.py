"""Hands out this rank's share of each batch, from any point of an epoch."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import torch
from torch.utils.data import DistributedSampler

from ..trial.trial import Trial
from . import batches, loaders, randomness
from .team import Team


class Share(NamedTuple):
    """A rank with no samples gets a filler: it must still take part in every exchange."""

    batch: Any
    samples: int  # 0 for a filler


class Resume(NamedTuple):
    """How to get back into an epoch, once the random states are those of its start."""

    skip: int
    reread: bool  # load the skipped batches, so that the loader's processes draw as they did
    arrived: Callable[[], None]  # called before the first new batch is loaded


class StoppedError(Exception):
    """The trial was asked to stop while it was looking for its place."""


class _Order:
    """A batch sampler that yields this rank's part of each batch of another."""

    def __init__(self, batch_sampler: Any, team: Team) -> None:
        self._whole, self._team = batch_sampler, team
        self.resume: Resume | None = None
        self.sizes: deque[int] = deque()  # of the batches that were named, and have yet to arrive

    def __len__(self) -> int:
        return len(self._whole)

    def __iter__(self) -> Iterator[list[int]]:
        team = self._team
        self.sizes.clear()
        # Only rank 0 draws, so the ranks agree whatever the sampler draws from.
        order = iter(
            self._whole if team.size == 1 else team.first([] if team.rank else list(self._whole))
        )
        if self.resume:
            deque(islice(order, self.resume.skip), maxlen=0)
            self.resume.arrived()
        for indices in order:
            own = indices[team.share_of(len(indices))] if team.size > 1 else indices
            self.sizes.append(len(own))
            yield own if len(own) else indices[:1]


class Feed:
    def __init__(self, name: str, loader: Any, trial: Trial, team: Team) -> None:
        self._name, self._given, self._trial, self._team = name, loader, trial, team
        self.length = loaders.length(loader)
        inner = getattr(loader, "batch_sampler", None)
        samplers = [getattr(loader, "sampler", None), inner, getattr(inner, "sampler", None)]
        self._parts: list[Any] = [loader, getattr(loader, "dataset", None), *samplers]
        own = (getattr(part, "generator", None) for part in self._parts)
        self.generators = [generator for generator in own if isinstance(generator, torch.Generator)]
        self._order, self._loader = None, loader
        if loaders.is_indexed(loader):
            self._order = _Order(loader.batch_sampler, team)
            self._loader = loaders.with_order(loader, self._order)
            if team.size > 1:
                self._check_it_is_whole()

    def _check_it_is_whole(self) -> None:
        advice = "Give every rank all the data: Training splits each batch itself."
        if any(isinstance(p, DistributedSampler) and p.num_replicas > 1 for p in self._parts):
            raise ValueError(f"Training's {self._name} has a DistributedSampler. {advice}")
        lengths = self._team.everyones(loaders.length(self._given.dataset))
        if len(set(lengths)) > 1:
            raise ValueError(
                f"Training's {self._name} differs between the ranks, with {lengths} samples. {advice}"
            )

    def start_lasting_workers(self) -> None:
        """Persistent workers draw their seed in the first epoch only, and so must not in a later."""
        if getattr(self._loader, "persistent_workers", False):
            with randomness.untouched(self.generators):
                iter(self._loader)

    def spare(self) -> Feed:
        """Return a feed of the same data, which can be read without starting this one's workers."""
        loader = copy.copy(self._given) if hasattr(self._given, "num_workers") else self._given
        return Feed(self._name, loader, self._trial, self._team)

    def epoch(self, number: int, resume: Resume | None = None) -> Iterator[Share]:
        for part in self._parts:
            if hasattr(part, "set_epoch"):
                part.set_epoch(number)
        skips = False  # by their indices, without loading the batches
        if self._order is not None:
            skips = resume is not None and not (resume.reread and self._loader.num_workers)
            self._order.resume = resume if skips else None
        shares = self._shares()
        if resume and not skips:
            for _ in islice(shares, resume.skip):
                if self._trial.should_stop:
                    raise StoppedError
            resume.arrived()
        is_empty = not resume
        for share in shares:
            is_empty = False
            yield share
        if is_empty and number:
            raise ValueError(
                f"Training's {self._name} gave no batches in epoch {number}. "
                "Let its __iter__ start from the beginning each time."
            )
        if is_empty:
            raise loaders.empty(self._name)

    def _shares(self) -> Iterator[Share]:
        watched = self._trial.watch(self._loader)
        if (order := self._order) is not None:
            return (Share(batch, order.sizes.popleft()) for batch in watched)
        if self._team.size == 1:
            return (Share(batch, batches.size(batch)) for batch in watched)
        return self._split(watched)

    def _split(self, stream: Iterable[Any]) -> Iterator[Share]:
        """Every rank reads a stream. If they get the same batches, each keeps only its rows."""
        team, reading = self._team, self._in_step(stream)
        filler = batch = next(reading)
        checksums = team.everyones(None if batch is None else batches.checksum(batch))
        if None in checksums:
            if len(set(checksums)) == 1:
                return
            raise ValueError(
                f"Training's {self._name} is empty on rank {checksums.index(None)}. "
                "Give each rank some data, or use a smaller pool."
            )
        is_same = len(set(checksums)) == 1
        while True:
            if batch is None:
                yield Share(filler, 0)
            elif is_same:
                own = team.share_of(batches.size(batch))
                samples = own.stop - own.start
                yield Share(batches.rows(batch, own if samples else slice(1)), samples)
            else:
                yield Share(batch, batches.size(batch))
            batch = next(reading)
            if all(team.everyones(batch is None)):
                return

    def _in_step(self, stream: Iterable[Any]) -> Iterator[Any]:
        """Yield batches, then None. Every rank reads with rank 0's random states, to shuffle alike."""
        reading = chain(stream)  # which puts off iter(stream), as that draws too
        while True:
            states = self._team.first(randomness.snapshot())
            if self._team.rank:
                with randomness.untouched():
                    randomness.put_back(states)
                    batch = next(reading, None)
            else:
                batch = next(reading, None)
            yield batch
