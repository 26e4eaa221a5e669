"""How well runs, searches and trainings repeat, and what tuning gains."""

import statistics

from publishlib.catalogue import SEEDS
from publishlib.duels import Duel, match, mean_ratio
from publishlib.figures import gemm
from publishlib.results import LOSSES, Results, Rows, read_table
from publishlib.tables import MICROSECONDS, PRECISIONS, table


def gate(results: Results) -> str:
    duels = match(results["gate/new"], results["gate/base"], "name")
    changes = [abs(1 / duel.ratio - 1) for duel in duels if duel.is_decided]
    seconds = min(manifest["wall_seconds"] for manifest in results.manifests("gate"))
    middle, worst = statistics.median(changes), max(changes)
    return table(
        ["rows", "a run takes", "median difference", "largest difference"],
        [[f"{len(changes)}", f"{seconds:.0f} s", f"{middle:.2%}", f"{worst:.2%}"]],
    )


def searches(results: Results) -> str:
    runs = {f"seed {seed}": results[f"tune-repeats/gemm-{seed}"] for seed in SEEDS}
    runs["`--trials all`"] = whole = results["tune-repeats/gemm-all"]
    default = whole.that(lambda row: not row.tuning).only()
    times = map(MICROSECONDS, [default, *(rows.fastest() for rows in runs.values())])
    return table(["default", *runs], [list(times)])


def awkward(results: Results) -> str:
    lines, gains, ratios = [], [], []
    for size, rows in results["tune-awkward"].by(gemm.size).items():
        ours, library = (rows.where(side) for side in gemm.SIDES)
        default, tuned = ours.that(lambda row: not row.tuning), Rows([ours.fastest()])
        gains.append(Duel(tuned, default))
        ratios.append(Duel(tuned, library))
        times = [MICROSECONDS(each.only()) for each in (default, tuned, library)]
        lines.append([size, *times, mean_ratio(gains[-1:]), mean_ratio(ratios[-1:])])
    return table(
        ["m x n x k", "`hopper`", "tuned", "`cublaslt`", "gain", "tuned over `cublaslt`"],
        [*lines, ["**geometric mean**", "", "", "", mean_ratio(gains), mean_ratio(ratios)]],
    )


def training(results: Results) -> str:
    steps = read_table(results.folder / "pytorch" / LOSSES)

    def loss(run: str) -> str:
        return f"{statistics.fmean(float(step[run]) for step in steps[-len(steps) // 10 :]):.3f}"

    return table(
        ["", "plain PyTorch", *PRECISIONS.values()],
        [
            ["eager", loss("pytorch"), *(loss(f"{name}-eager") for name in PRECISIONS)],
            ["compiled", "", *(loss(f"{name}-compiled") for name in PRECISIONS)],
        ],
    )
