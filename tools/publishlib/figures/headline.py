"""The README's table: each comparison with a peer as one line, with its worst case."""

from collections.abc import Iterable, Iterator

from publishlib.duels import SUMMARY, add_passes, match, summary
from publishlib.figures import attention, gemm, layers
from publishlib.results import CARD, Results, Row, Rows, pairs
from publishlib.tables import Line, paragraph, precision, recipe, table

LONG_SEQUENCE = 8192
GEMMS = {
    "bf16": "precision=bf16",
    "FP8, tensor scaling": "precision=fp8 scaling=tensor",
    "FP8, block scaling": "precision=fp8 scaling=block",
}
OUR_LIBRARIES = {"driver": "driver", "cuda": "CUDA", "cublaslt": "cuBLASLt"}
PEERS_LIBRARIES = {"torch": "PyTorch", "cudnn": "cuDNN", "transformers": "", "peft": ""}


def gemm_lines(results: Results, name: str, title: str) -> Iterator[Line]:
    for what, choice in GEMMS.items():
        if duels := gemm.duels(results[name].where(choice)):
            yield [f"{title}, {what}", "cuBLASLt", *summary(duels, gemm.describe)]


def thin_gemm_line(results: Results) -> Line:
    def describe(row: Row) -> str:
        return f"{gemm.describe(row)}, {precision(row)}"

    duels = gemm.duels(results["gemm-narrow"].where("precision=bf16,fp8"))
    return ["GEMM with a thin side, bf16 and FP8", "cuBLASLt", *summary(duels, describe)]


def attention_lines(results: Results, name: str, title: str) -> Iterator[Line]:
    ours, cudnn = results[name], results[f"{name}/peers"].where("variant=cudnn")
    long = ours.that(lambda row: row.number("seq") >= LONG_SEQUENCE)
    contests = {
        "bf16 forward": match(ours.where("precision=bf16 pass=fwd"), cudnn),
        "bf16 backward": match(ours.where("precision=bf16 pass=bwd"), cudnn),
        f"FP8 forward plus backward, seq {LONG_SEQUENCE} and up": add_passes(
            match(long.where("precision=fp8 pass=fwd,bwd"), cudnn)
        ),
    }
    for what, duels in contests.items():
        if duels:
            yield [f"{title}, {what}", "cuDNN, bf16", *summary(duels, attention.describe)]


def fastest_of_each_shape(rows: Rows) -> Rows:
    shapes = rows.where("math=native").by(lambda row: row["shape"])
    return Rows(each.fastest() for each in shapes.values())


def ln_mlp_lines(results: Results) -> Iterator[Line]:
    def describe(row: Row) -> str:
        return ", ".join(filter(None, [layers.mlp_size(row), row["scaling"]]))

    ours, theirs = results["ln_mlp"].where("variant=fused"), results["ln_mlp/peers"]
    choices = {
        "bf16": "precision=bf16",
        "FP8, the peer's recipe": "precision=fp8 scaling=tensor",
        "FP8, fastest scaling": "precision=fp8",
    }
    for what, choice in choices.items():
        rows = fastest_of_each_shape(ours.where(choice))
        duels = match(rows, theirs.where("variant=compile"), "precision")
        peer = f"`torch.compile`, {precision(rows[0])}"
        yield [f"norm and MLP in training, {what}", peer, *summary(duels, describe)]


def step_lines(results: Results) -> Iterator[Line]:
    peer = "transformers, peft and `torch.compile`, bf16"
    for rows in results["step-llama"].by(precision).values():
        fastest = fastest_of_each_shape(rows)
        duels = match(fastest, results["step-llama/peers"])
        figures = summary(duels, lambda row: f"batch {row['batch']}, seq {row['seq']}")
        yield [f"Llama-3.1-8B LoRA step, {recipe(fastest[0])}", peer, *figures]


def ratios(results: Results) -> str:
    lines = [
        *gemm_lines(results, "gemm", "GEMM"),
        *gemm_lines(results, "gemm-models", "GEMM of other models"),
        *gemm_lines(results, "gemm-unseen", "GEMM of unseen models"),
        thin_gemm_line(results),
        *attention_lines(results, "attention", "attention"),
        *attention_lines(results, "attention-models", "attention of other models"),
        *ln_mlp_lines(results),
        *step_lines(results),
    ]
    return table(["what", "peer", *SUMMARY], lines)


def versions(titles: dict[str, str], records: Iterable[dict[str, str]]) -> str:
    known = list(records)
    return ", ".join(
        f"{title or name} {' or '.join(sorted({each[name] for each in known if each.get(name)}))}"
        for name, title in titles.items()
    )


def conditions(results: Results) -> str:
    runs = results.manifests()
    watts = " or ".join(sorted({f"{run['device']['power_limit_w']:.0f}" for run in runs}))
    folders = [f"{path.parent.name}/peers" for path in results.folder.glob("*/peers")]
    peers = [pairs(row["tuning"]) for folder in folders for row in results[folder]]
    resumed = [run["name"] for run in runs if run["resumed"]]
    return paragraph(
        f"All figures are from an {CARD} at {watts} W, with "
        f"{versions(OUR_LIBRARIES, (run['versions'] for run in runs))}. "
        f"The peers had {versions(PEERS_LIBRARIES, peers)}."
        + "".join(f" `{name}` was resumed, perhaps on another card." for name in resumed)
    )
