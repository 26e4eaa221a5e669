"""Ratios of our times to a peer's, case by case."""

import statistics
from typing import NamedTuple

from publishlib.results import Row, Rows
from publishlib.tables import Line, Text, mark

# Rows compare only where all of these agree.
CONDITIONS = ("op", "pass", "shape", "data", "regime", "timer", "cache")

SUMMARY = ["cases", "geometric mean", "worst", "at"]


class Duel(NamedTuple):
    """The rows of one case. Several on a side are its passes, and their times add up."""

    ours: Rows
    theirs: Rows

    @property
    def is_decided(self) -> bool:
        sides = [*self.ours, *self.theirs]
        return len(self.ours) == len(self.theirs) and all(row.is_ok for row in sides)

    @property
    def ratio(self) -> float:
        return sum(row.time_us for row in self.theirs) / sum(row.time_us for row in self.ours)


def match(ours: Rows, theirs: Rows, *also: str) -> list[Duel]:
    """A duel for each of our rows. `also` has further columns that must agree."""

    def case(row: Row) -> tuple[str, ...]:
        return tuple(row[column] for column in (*CONDITIONS, *also))

    rivals = theirs.by(case)
    return [Duel(Rows([row]), rivals.get(case(row), Rows())) for row in ours]


def add_passes(duels: list[Duel]) -> list[Duel]:
    shapes: dict[str, Duel] = {}
    for duel in duels:
        total = shapes.setdefault(duel.ours[0]["shape"], Duel(Rows(), Rows()))
        total.ours.extend(duel.ours)
        total.theirs.extend(duel.theirs)
    return list(shapes.values())


def mean_ratio(duels: list[Duel]) -> str:
    decided = [duel for duel in duels if duel.is_decided]
    if not decided:
        return ""
    mean = statistics.geometric_mean(duel.ratio for duel in decided)
    return f"{mean:.3f}{mark(row for duel in decided for row in duel.ours + duel.theirs)}"


def summary(duels: list[Duel], describe: Text) -> Line:
    """The cells of SUMMARY. The count shows if a side had no time for some case."""
    decided = [duel for duel in duels if duel.is_decided]
    count = f"{len(decided)}" if decided == duels else f"{len(decided)} of {len(duels)}"
    if not decided:
        return [count, "", "", ""]
    worst = min(decided, key=lambda duel: duel.ratio)
    return [count, mean_ratio(duels), mean_ratio([worst]), describe(worst.ours[0])]
