"""Exports and reports."""

from typing_extensions import NotRequired, TypedDict

from .curves import Curve
from .runs import Order, RunTable
from .trials import Difference, Figure, Params, RunDetails


class Csv(TypedDict):
    text: str


class Code(TypedDict):
    code: str


class PackedReport(TypedDict):
    format: int
    adler32: int
    data: str  # a `Report`, as JSON text


Bundle = dict[str, str | PackedReport]  # a notebook's output, by MIME type


class SavedCell(TypedDict):
    bundle: dict[str, str]


class ReportCell(Code):
    bundle: Bundle


class ReportPage(TypedDict):
    page: str


class ReportTable(RunTable):
    drawable: list[int]  # the only trials whose curves are there


class ReportPart(TypedDict):
    """One run's share of a report."""

    table: ReportTable
    curves: list[Curve]
    bands: list[Curve] | None
    best_mean: Params | None
    best: Params | None
    trials: dict[str, list[str]]  # each trial's reason, and then its warnings
    notes: list[str]
    figures: list[Figure]
    details: RunDetails
    left_out: list[str]
    unbeaten: NotRequired[list[list[str]]]  # with two objectives: a header, then the best trials


class Report(TypedDict):
    title: str
    runs: list[ReportPart]
    difference: Difference
    order: NotRequired[Order]  # of several runs; an older report lacks it
