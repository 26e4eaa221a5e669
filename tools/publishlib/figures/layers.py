"""The composite layers, and PyTorch's versions of them."""

from publishlib.results import Results, Row, Rows
from publishlib.tables import (
    GBPS,
    GIB,
    MIB,
    MICROSECONDS,
    MILLISECONDS,
    across,
    by_precision,
    error,
    gain,
    grid,
    key,
    lines_of,
    precision,
    recipe,
    show,
    size,
    speed,
    table,
    worst_error,
)

VARIANTS = ("variant=fused", "variant=unfused")
PEERS = {"eager": "PyTorch, eager", "compile": "`torch.compile`"}

mlp_size = key("hidden", "ffn")


def linear(results: Results) -> str:
    rows = results["linear"].where("frozen=false accumulate=false")
    times = show(speed("time_us", 0), *VARIANTS)
    columns = across(rows, lambda row: f"{row['out_features']} outputs", times)
    return grid(rows, "recipe", recipe, columns | {"error": worst_error})


def linear_frozen(results: Results) -> str:
    columns = {"µs": show(MICROSECONDS, *VARIANTS), "GB/s": show(GBPS, *VARIANTS)}
    return grid(results["linear"].where("frozen=true pass=fwd"), "precision", precision, columns)


def linear_adapters(results: Results) -> str:
    def products(row: Row) -> str:
        return f"`{row.tuning['lora_products']}`"

    rows = results["linear"].that(lambda row: "lora_products" in row.tuning)
    columns = across(rows, products, show(speed("time_us", 0), *VARIANTS))
    return grid(rows, "precision", precision, columns)


def ln_mlp(results: Results) -> str:
    ours, theirs = results["ln_mlp"], results["ln_mlp/peers"]
    saved = across(ours, mlp_size, show(size("saved_bytes", 0, MIB), VARIANTS[0])).values()
    columns = across(ours, mlp_size, show(MILLISECONDS, *VARIANTS)) | {
        "error": worst_error,
        "saved, MiB": lambda line: " and ".join(cell(line) for cell in saved),
    }
    peers = lines_of(
        theirs,
        lambda row: f"{PEERS[row['variant']]}, {recipe(row)}",
        [*across(ours, mlp_size, show(MILLISECONDS)).values(), worst_error, lambda line: ""],
    )
    return table(["recipe", *columns], lines_of(ours, recipe, columns.values()) + peers)


def ln_mlp_tokens(results: Results) -> str:
    def label(row: Row) -> str:
        return f"{'frozen' if row['frozen'] == 'true' else 'trained'}, {row['scaling']}"

    rows = results["ln_mlp-tokens"].where("precision=fp8")
    columns = across(rows, key("tokens"), show(speed("speedup_vs_bf16", 2)))
    return grid(rows, "tokens", label, columns)


def layers(row: Row) -> str:
    return f"{row['layers']} layers"


def fusion_gain(results: Results) -> str:
    def parallel_gain(rows: Rows) -> str:
        return gain(rows.where("fusion=parallel"), rows.where("fusion=sequential"))

    rows = results["ffn_fusion"]
    chained = {row["shape"] for row in rows.where("fusion=sequential")}
    rows = by_precision(rows.that(lambda row: row["shape"] in chained))
    columns = across(rows, key("tokens"), parallel_gain)
    return grid(rows, "tokens", lambda row: f"{precision(row)}, {layers(row)}", columns)


def fusion_error(results: Results) -> str:
    rows = results["ffn_fusion"].where("tokens=64 precision=bf16 fusion=parallel")
    return grid(rows, "`dependency`", key("dependency"), across(rows, layers, show(error)))


def lm_loss(results: Results) -> str:
    theirs = results["lm_loss/peers"]
    columns = {
        "ms": show(MILLISECONDS),
        "speed over `torch.compile`": lambda line: gain(line, theirs.where("variant=compile")),
        "extra GiB": show(size("workspace_bytes", 2, GIB)),
        "error": show(error),
    }
    rows = Rows(results["lm_loss"] + theirs)
    return grid(rows, "", lambda row: PEERS.get(row["variant"], f"`{row['variant']}`"), columns)
