"""The colours of trials. They go by the trial's number, so that neither a view nor a new result changes them."""

from __future__ import annotations

# They show on white and on black. After the first 20, each is the farthest from all before it.
# Their count is prime, so that the trials which share a value in a grid do not share a colour.
COLORS = (
    *("#4e79a7", "#f28e2b", "#59a14f", "#e15759", "#b07aa1", "#17a2b8", "#c9a227", "#9c755f"),
    *("#e377c2", "#7f7f7f", "#6f5bd6", "#b5540b", "#1b9e77", "#c2185b", "#8bc34a", "#64b5f6"),
    *("#ff8a80", "#827717", "#26c6a6", "#ab47bc", "#d8b0f0", "#a080f8", "#0088f8", "#087808"),
    *("#b0c0a0", "#e83098", "#885888", "#d860f8", "#287868", "#0060e8", "#c09888", "#00b800"),
    *("#d81000", "#7890d0", "#c87800", "#f890f8", "#e8b0b0", "#80a890", "#00d848", "#b85088"),
    *("#00d0e8", "#f8b000", "#b898d0", "#a058f8", "#a09000", "#c00898", "#a05058", "#009800"),
    *("#a8c0e0", "#8870b8", "#f86000", "#c8c000", "#706848", "#e81860", "#f898c8", "#9038d8"),
    *("#1868b8", "#d058c0", "#488840", "#20a0e8", "#e0b078", "#f86888", "#30c068", "#d088f0"),
    *("#809060", "#7078f0", "#78b8c8", "#c87870", "#40d888", "#f850c0", "#007090", "#88a800"),
    *("#98a0f8", "#d888a0", "#587020", "#8850b0", "#308890", "#a0b068", "#f83020", "#d86098"),
    *("#90a0c0", "#6060a8", "#f870f8", "#b09058", "#d85008", "#b070c8", "#6890a8", "#4870d8"),
    *("#80c890", "#906010", "#c84860", "#c048e0", "#e08868", "#0088c8", "#20b0a0", "#5858f8"),
    *("#a06880", "#b0c870", "#608060", "#f84080", "#00b8d8"),
)


def color_of(number: int) -> str:
    """A group of seeds has its first trial's. Compared runs are numbered on, each after the last."""
    return COLORS[number % len(COLORS)]
