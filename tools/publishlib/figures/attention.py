"""Attention against its peers, and its levers."""

from publishlib.duels import match, mean_ratio
from publishlib.results import Results, Row, Rows
from publishlib.tables import (
    MIB,
    TFLOPS,
    Cell,
    across,
    by_precision,
    lines_of,
    precision,
    setting,
    show,
    size,
    speed,
    table,
)

SHAPE = "batch, seq, heads/kv_heads, head_dim"
PASSES = ("pass=fwd", "pass=bwd")
PEERS = {"cudnn": "cuDNN", "flash2": "FlashAttention-2"}


def shape(row: Row) -> str:
    seq = row["seq"] if row["seq"] == row["seq_kv"] else f"{row['seq']} on {row['seq_kv']}"
    words = [row["batch"], seq, f"{row['heads']}/{row['kv_heads']}", row["head_dim"]]
    words.append("causal" if row["causal"] == "true" else "full")
    words += [setting(name, row[name]) for name in ("window", "packed") if row[name].strip('0"')]
    return ", ".join(words)


def heads(row: Row) -> str:
    return f"{row['heads']}/{row['kv_heads']} heads of {row['head_dim']}"


def describe(row: Row) -> str:
    return f"seq {row['seq']}, {heads(row)}"


def rates(results: Results, name: str, peer: str) -> str:
    ours, theirs = results[name], results[f"{name}/peers"].where(f"variant={peer}")

    def title(row: Row) -> str:
        return PEERS.get(row["variant"]) or precision(row)

    def ratios(rows: Rows) -> str:
        return " / ".join(mean_ratio(match(rows.where(each), theirs)) or "-" for each in PASSES)

    rows = Rows(theirs + ours)
    columns = across(rows, title, show(TFLOPS, *PASSES))
    last = ["**ratio**", "", *map(ratios, ours.by(title).values())]
    return table([SHAPE, *columns], [*lines_of(rows, shape, columns.values()), last])


def usual(results: Results) -> str:
    return rates(results, "attention", "cudnn")


def models(results: Results) -> str:
    return rates(results, "attention-models", "cudnn")


def portable(results: Results) -> str:
    return rates(results, "attention-portable", "flash2")


def lever(row: Row) -> str:
    chosen = [f"`{name}={value}`" for name, value in (row.recipe | row.tuning).items()]
    return f"{precision(row)}, {', '.join(chosen)}" if chosen else f"**{precision(row)}**"


def lever_columns(title: str, rows: Rows) -> dict[str, Cell]:
    """Those of one shape, whose rows are given."""
    plain = rows.that(lambda row: not row.recipe and not row.tuning)

    def time(row: Row) -> str:
        base = plain.where(f"precision={row['precision']}").only()
        change = "" if row is base else f" ({row.time_us / base.time_us - 1:+.0%})"
        return speed("time_us", 0)(row) + change

    def memory(row: Row) -> str:
        return " / ".join(size(column, 0, MIB)(row) for column in ("saved_bytes", "peak_bytes"))

    def own(line: Rows) -> Rows:
        return line.that(lambda row: row in rows)

    return {
        f"{title}: µs": lambda line: show(time)(own(line)),
        "MiB": lambda line: show(memory)(own(line).timed()),
        "error": lambda line: show(lambda row: f"{row.number('error'):#.3g}")(own(line).timed()),
    }


def levers(results: Results) -> str:
    rows = by_precision(results["attention-levers"])
    shapes = rows.by(heads)
    columns = [pair for each in shapes.items() for pair in lever_columns(*each).items()]
    titles, cells = zip(*columns, strict=True)
    return table(["", *titles], lines_of(rows, lever, cells))
