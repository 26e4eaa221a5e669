"""The ops that have no peer."""

from publishlib.results import Results, Row
from publishlib.tables import (
    GBPS,
    MICROSECONDS,
    MILLISECONDS,
    across,
    grid,
    key,
    precision,
    recipe,
    setting,
    show,
    worst_error,
)


def quantize(results: Results) -> str:
    columns = {
        "`q`": show(GBPS, "transposed=false"),
        "`q` and `q_t`": show(GBPS, "transposed=true"),
    }
    return grid(results["quantize"], "recipe", recipe, columns)


def norm(results: Results) -> str:
    rows = results["norm"].where("precision=bf16 residual=false")
    both_ways = {row["shape"] for row in rows.where("pass=bwd")}
    rows = rows.that(lambda row: row["shape"] in both_ways)
    columns = across(rows, key("normalization"), show(GBPS, "pass=fwd", "pass=bwd"))
    return grid(rows, "tokens x hidden", key("tokens", "hidden"), columns)


def softmax(results: Results) -> str:
    rows = results["softmax"].that(lambda row: not row.recipe)
    columns = across(rows, key("cols"), show(GBPS))
    return grid(rows, "columns", lambda row: f"`{row['variant']}`", columns)


def softmax_recipes(results: Results) -> str:
    def change(row: Row) -> str:
        return ", ".join(setting(*pair) for pair in row.recipe.items())

    rows = results["softmax"].that(lambda row: bool(row.recipe))
    return grid(rows, "columns", key("cols"), across(rows, change, show(GBPS)))


def rope(results: Results) -> str:
    def heads(row: Row) -> str:
        normed = ", `qk_norm`" if row["qk_norm"] == "true" else ""
        return f"{row['heads']} of {row['head_dim']}{normed}"

    rows = results["rope"]
    columns = across(rows, precision, show(MICROSECONDS, "variant=fused", "variant=unfused"))
    return grid(rows, "heads", heads, columns)


def delta_net(results: Results) -> str:
    columns = {
        "forward, ms": show(MILLISECONDS, "pass=fwd"),
        "forward and backward, ms": show(MILLISECONDS, "pass=train"),
        "error": worst_error,
    }
    return grid(results["delta_net"], "batch x seq", key("batch", "seq"), columns)
