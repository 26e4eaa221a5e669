"""Markdown tables of rows. Whatever follows from an emulated time is marked."""

import textwrap
from collections.abc import Callable, Iterable

from publishlib.results import Row, Rows

EMULATED = "\\*"
PRECISIONS = {"bf16": "bf16", "fp8": "FP8", "nvfp4": "NVFP4"}
STATUSES = {"out_of_memory": "does not fit"}
PAGE_WIDTH = 104

Line = list[str]
Text = Callable[[Row], str]
Cell = Callable[[Rows], str]


def table(header: Line, lines: Iterable[Line]) -> str:
    head, *body = (f"| {' | '.join(line)} |" for line in [header, *lines])
    if not body:
        raise LookupError("there is no row for it")
    return "\n".join([head, "|---" * len(header) + "|", *body])


def paragraph(text: str) -> str:
    return textwrap.fill(text, PAGE_WIDTH, break_long_words=False, break_on_hyphens=False)


def lines_of(rows: Rows, label: Text, cells: Iterable[Cell]) -> list[Line]:
    columns = list(cells)
    return [[name, *(cell(group) for cell in columns)] for name, group in rows.by(label).items()]


def grid(rows: Rows, corner: str, label: Text, columns: dict[str, Cell]) -> str:
    """A line for each label. A column makes its cell from the rows that have that label."""
    return table([corner, *columns], lines_of(rows, label, columns.values()))


def across(rows: Rows, title: Text, cell: Cell) -> dict[str, Cell]:
    """A column for each title."""

    def column(name: str) -> Cell:
        return lambda line: cell(line.that(lambda row: title(row) == name))

    return {name: column(name) for name in rows.by(title)}


def key(*names: str, between: str = " x ") -> Text:
    return lambda row: between.join(row[name] for name in names)


def precision(row: Row) -> str:
    return PRECISIONS[row["precision"]]


def by_precision(rows: Rows) -> Rows:
    return Rows(sorted(rows, key=lambda row: list(PRECISIONS).index(row["precision"])))


def setting(name: str, value: str) -> str:
    return f"`{name}`" if value == "true" else f"`{name}={value}`"


def recipe(row: Row) -> str:
    """`fast_accum=forward` is a whole sweep's, and left to the text."""
    unsaid = {("scaling", row["scaling"]), ("fast_accum", "forward")}
    chosen = [setting(*pair) for pair in row.recipe.items() if pair not in unsaid]
    return ", ".join(filter(None, [precision(row), row["scaling"], *chosen]))


def mark(rows: Iterable[Row]) -> str:
    return EMULATED if any(row["math"] == "emulated" for row in rows) else ""


def speed(column: str, digits: int, unit: float = 1) -> Text:
    return lambda row: f"{row.number(column) / unit:.{digits}f}{mark([row])}"


def size(column: str, digits: int, unit: float) -> Text:
    return lambda row: f"{row.number(column) / unit:.{digits}f}" if row[column] else ""


TFLOPS, GBPS = speed("tflops", 0), speed("gbps", 0)
MICROSECONDS, MILLISECONDS = speed("time_us", 1), speed("time_us", 2, 1e3)
MIB, GIB = 2**20, 2**30


def error(row: Row) -> str:
    return f"{row.number('error'):#.2g}" if row["error"] and row.number("error") else ""


def status(row: Row) -> str:
    return STATUSES.get(row["status"], row["status"])


def show(text: Text, *choices: str) -> Cell:
    """The one row of a cell, or that of each choice, such as "variant=fused", between slashes."""

    def one(rows: Rows) -> str:
        if not rows:
            return "-"
        return text(rows.only()) if rows.only().is_ok else status(rows.only())

    def cell(rows: Rows) -> str:
        chosen = [rows.where(choice) for choice in choices or [""]]
        return " / ".join(map(one, chosen)) if any(chosen) else ""

    return cell


def worst_error(rows: Rows) -> str:
    known = rows.that(lambda row: bool(row["error"]))
    return error(max(known, key=lambda row: row.number("error"))) if known else ""


def gain(ours: Rows, base: Rows) -> str:
    """How many times as fast one row is as another."""
    if not ours.timed() or not base.timed():
        return ""
    return f"{base.only().time_us / ours.only().time_us:.2f}{mark([*ours, *base])}"
