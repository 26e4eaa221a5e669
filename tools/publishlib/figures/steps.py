"""Whole training steps."""

from publishlib.results import Results, Row, Rows, pairs
from publishlib.tables import (
    GIB,
    Cell,
    error,
    gain,
    grid,
    mark,
    paragraph,
    precision,
    recipe,
    setting,
    show,
    size,
    speed,
    table,
)

LARGEST_OPS = ("ln_mlp", "linear", "attention", "delta_net", "lm_loss", "norm")
SECONDS = speed("time_us", 3, 1e6)


def columns_with(extra: dict[str, Cell], memory_digits: int = 1) -> dict[str, Cell]:
    return {
        "s/step": show(SECONDS),
        "tokens/s": show(speed("tokens_per_s", 0)),
        "GiB": show(size("peak_bytes", memory_digits, GIB)),
        "error": show(error),
        **extra,
    }


def model(row: Row) -> str:
    return row["model"].title()


def llama(results: Results) -> str:
    def label(row: Row) -> str:
        return "the peer in bf16, unverified" if row in peer else recipe(row)

    peer = results["step-llama/peers"]
    columns = columns_with({"speed over the peer": lambda line: gain(line, peer)})
    return grid(Rows(peer + results["step-llama"]), "", label, columns)


def qwen(results: Results) -> str:
    def label(row: Row) -> str:
        return f"{model(row)}, {row['batch']}, {precision(row)}"

    columns = columns_with({"speed over bf16": show(speed("speedup_vs_bf16", 2))})
    return grid(results["step-qwen"], "model, batch, precision", label, columns)


def percentages(row: Row) -> dict[str, float]:
    return {op: 100 * float(time) / row.time_us for op, time in pairs(row["time_by_op"]).items()}


def levers(results: Results) -> str:
    def label(row: Row) -> str:
        if row["attention.precision"] == "bf16":
            return "bf16"
        levers = [setting(key, row[f"attention.{key}"]) for key in ("save_packs", "dkdv_scratch")]
        return ", ".join([row["attention.precision"].upper(), *levers])

    share = show(lambda row: f"{percentages(row)['attention']:.1f}%{mark([row])}")
    columns = columns_with({"attention's share of the time": share}, memory_digits=2)
    return grid(results["step-levers"], "attention", label, columns)


def shares(results: Results) -> str:
    def line(row: Row) -> list[str]:
        rest = percentages(row)
        largest = [f"{rest.pop(op):.1f}" if op in rest else "" for op in LARGEST_OPS]
        return [f"{model(row)}, {recipe(row)}", *largest, f"{sum(rest.values()):.1f}"]

    rows = Rows(results["step-llama"] + results["step-qwen"]).timed().where("batch=4 math=native")
    return table(["step", *(f"`{op}`" for op in LARGEST_OPS), "the rest"], map(line, rows))


def memory(results: Results) -> str:
    rows = Rows(results["step-llama"] + results["step-qwen"] + results["step-levers"])
    gaps = [
        abs(row.number("measured_bytes") / row.number("peak_bytes") - 1)
        for row in rows.that(lambda row: bool(row["measured_bytes"]))
    ]
    return f"In {len(gaps)} measured steps, the two differ by at most {max(gaps):.2%}."


def in_brief(results: Results) -> str:
    def took(rows: Rows) -> str:
        bf16, fp8 = (rows.where(f"precision={name}").fastest() for name in ("bf16", "fp8"))
        seconds, peak = speed("time_us", 2, 1e6), size("peak_bytes", 0, GIB)
        return f"{seconds(bf16)} s in bf16 and {seconds(fp8)} s in FP8, in {peak(bf16)} GiB"

    return paragraph(
        f"That step (batch 4, seq 2048, rank 16) takes {took(results['step-llama'])}. "
        f"Qwen3.5-9B's takes {took(results['step-qwen'].where('model=qwen3.5-9b batch=4'))}."
    )
