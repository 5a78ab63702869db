"""The colours of trials. They go by the trial's number, so that neither a view nor a new result changes them."""

from __future__ import annotations

# They show on white and on black. After the first 20, each is the farthest from all before it.
# Their count is prime, so that the trials which share a value in a grid do not share a colour.
COLORS = (
    *("#4e79a7", "#f28e2b", "#59a14f", "#e15759", "#b07aa1", "#17a2b8", "#c9a227", "#9c755f"),
    *("#e377c2", "#7f7f7f", "#6f5bd6", "#b5540b", "#1b9e77", "#c2185b", "#8bc34a", "#64b5f6"),
    *("#ff8a80", "#827717", "#26c6a6", "#ab47bc", "#186048", "#704868", "#d0b0d8", "#0050b8"),
    *("#a088f8", "#0088f8", "#008000", "#8018c0", "#705008", "#e83098", "#b0c0a0", "#d060f8"),
    *("#a00088", "#983030", "#f898f8", "#00b800", "#c09888", "#305880", "#886098", "#1860f0"),
    *("#d81000", "#008078", "#c87800", "#80a890", "#6048a0", "#7090d0", "#b05870", "#00d848"),
    *("#a058f8", "#e8b078", "#5038d8", "#a0a0c0", "#a09000", "#506808", "#f870f8", "#885850"),
    *("#f86000", "#9870c8", "#78c8d0", "#c02890", "#f898c0", "#c8c000", "#607050", "#7078f8"),
    *("#a8a8f8", "#984078", "#f86090", "#209800", "#d848c8", "#1070c8", "#d088f8", "#8840a8"),
    *("#e81860", "#809060", "#d88090", "#00a0e8", "#30c068", "#c058a0", "#f0b010", "#508848"),
    *("#606088", "#9040d8", "#d87858", "#c090d0", "#a0b068", "#007848", "#b80000", "#38b8d0"),
    *("#a018b8", "#c070d0", "#88a800", "#007090", "#b84040", "#e0a8a8", "#006800", "#f850c0"),
    *("#b09058", "#409090", "#f83020", "#984800", "#5060b0"),
)


def color_of(number: int) -> str:
    """A group of seeds has its first trial's. Compared runs are numbered on, each after the last."""
    return COLORS[number % len(COLORS)]
