"""Our GEMMs against cuBLASLt's best algorithm, which is timed in the same run."""

from publishlib.duels import SUMMARY, Duel, match, mean_ratio, summary
from publishlib.results import Results, Row, Rows
from publishlib.tables import (
    MICROSECONDS,
    TFLOPS,
    across,
    by_precision,
    grid,
    key,
    lines_of,
    precision,
    recipe,
    show,
    table,
    worst_error,
)

SIDES = ("variant=hopper", "variant=cublaslt")
THIN = 64

size = key("m", "n", "k")


def size_and_layout(row: Row) -> str:
    return size(row) if row["layout"] == "nt" else f"{size(row)}, {row['layout']}"


def describe(row: Row) -> str:
    return size_and_layout(row) + (", `fast_accum`" if row["fast_accum"] == "true" else "")


def kind(row: Row) -> str:
    has_layouts = row["precision"] == "bf16" or row["layout"] != "nt"
    return f"{recipe(row)}, {row['layout']}" if has_layouts else recipe(row)


def duels(rows: Rows) -> list[Duel]:
    ours = rows.that(lambda row: row["variant"] != "cublaslt")
    return match(ours, rows.where("variant=cublaslt"), "precision", "recipe")


def rates(rows: Rows) -> str:
    rows = by_precision(rows)
    columns = across(rows, kind, show(TFLOPS, *SIDES))
    kinds = rows.by(kind).values()
    return table(
        ["m x n x k", *columns],
        [
            *lines_of(rows, size, columns.values()),
            ["**ratio**", *(mean_ratio(duels(each)) for each in kinds)],
            ["**error**", *(worst_error(each.where(SIDES[0])) for each in kinds)],
        ],
    )


def summaries(heading: str, groups: dict[str, Rows]) -> str:
    lines = [[name, *summary(duels(rows), size_and_layout)] for name, rows in groups.items()]
    return table([heading, *SUMMARY], lines)


def large(results: Results) -> str:
    return rates(results["gemm"])


def models(results: Results) -> str:
    return rates(results["gemm-models"])


def unseen(results: Results) -> str:
    return summaries("precision", by_precision(results["gemm-unseen"]).by(recipe))


def narrow(results: Results) -> str:
    rows = results["gemm-narrow"]
    columns = across(rows, precision, show(MICROSECONDS, *SIDES))
    return grid(rows, "m x n x k", size_and_layout, columns)


def portable(results: Results) -> str:
    def family(row: Row) -> str:
        is_thin = min(row.number("m"), row.number("n")) <= THIN
        return "a LoRA adapter's" if is_thin else f"large, {row['layout']}"

    return summaries("products", results["gemm-portable"].by(family))
