"""Makes each fuzz target's seeds and dictionary from the repository's own files.

usage: fuzz_seeds.py STEPTUNE FOLDER

The seeds are the same each time, and every one of them is an input that its reader takes.
"""

import csv
import io
import json
import re
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "tests/fuzz/seeds"
RUNS = sorted(path.parent for path in ROOT.glob("results/h100/*/run.json"))
KERNEL = json.loads((SAMPLES / "kernel.json").read_text())["kernels"][0]
REQUIRED = "data precision math regime timer cache status verified".split()
TIMES = [f"{kind}{end}_us" for kind in ["time", "sustained"] for end in ["", "_low", "_high"]]

# What a dictionary holds beside the words of the seeds.
SPLINTERS = [
    *(bytes([mark]) for mark in b"[]{}(),;:\"'\\\n\r\t #~-+=.?!%<>|&*/@`\0\x1b\xff"),
    *b"0,5 1.234,5 8k null true [] {} <<: /* ../ /dev/ \\u0000".split(),
    *(b"- ", b"? ", b"&a ", b"*a", b"---\n", b"</script>", b"\xef\xbb\xbf", b"\xe2\x80\xa8"),
]


def configs(_: Path) -> Iterator[bytes]:
    paths = [
        *ROOT.glob("configs/*.yaml"),
        *ROOT.glob("examples/kernel/*.yaml"),
        *SAMPLES.glob("*.*"),
    ]
    for path in sorted(paths):
        yield re.sub(rb"(?m)^# .*\n", b"", path.read_bytes())
    yield (SAMPLES / "anchors.yaml").read_text().replace("\n", "\r\n").encode("utf-16")
    yield (RUNS[0] / "run.json").read_bytes()


def samples_in(folder: str) -> Callable[[Path], Iterator[bytes]]:
    return lambda _: map(Path.read_bytes, sorted((SAMPLES / folder).iterdir()))


def all_rows(run: Path) -> list[dict[str, str]]:
    with open(run / "results.csv", newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def few_rows(run: Path) -> list[dict[str, str]]:
    rows = all_rows(run)
    return rows[:3] + [row for row in rows if row["status"] != "ok"][:1]


def as_sheet(rows: list[dict[str, str]], delimiter: str) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def many_cases() -> str:
    """Enough cases for a report's means, with near ties that a sustained time decides."""
    row = {name: cell for name, cell in all_rows(RUNS[0])[0].items() if name in REQUIRED}
    rows = [
        row
        | {"name": f"{m} {variant}", "op": "gemm", "pass": "fwd", "shape": f"m={m} n=8 k=8"}
        | {"recipe": "", "variant": variant, "device": "H100"}
        | dict(zip(TIMES, map(str, [time, 9, 12, 20 - time, 19 - time, 21 - time]), strict=True))
        for m in range(1, 14)
        for variant, time in [("hopper", 10), ("cublaslt", 10 + m % 4)]
    ]
    return as_sheet(rows, ",")


def sheets(_: Path) -> Iterator[bytes]:
    for run in RUNS:
        yield as_sheet(few_rows(run), ",").encode()
    yield many_cases().encode()
    with_commas = re.sub(r"(;\d+)\.", r"\1,", as_sheet(few_rows(RUNS[0]), ";"))
    yield f"A title\r\n\r\n{with_commas}".encode("utf-8-sig")
    yield as_sheet(few_rows(RUNS[0]), "\t").encode("utf-16")


def as_record(row: dict[str, str]) -> dict[str, Any]:
    record: dict[str, Any] = {
        name: json.loads(cell) if name != "id" and re.fullmatch(r"\d[\d.e+-]*", cell) else cell
        for name, cell in row.items()
        if cell and name != "figures"
    }
    time = record.get("time_us", 1)
    kernels = [{"name": "tiles", "part": "fc1.forward", "time_us": time}]
    return record | {"planned": True, "samples_us": [time, time], "kernels": kernels}


def journals(_: Path) -> Iterator[bytes]:
    for run in RUNS:
        yield "".join(json.dumps(as_record(row)) + "\n" for row in few_rows(run)[-2:]).encode()


def manifests(_: Path) -> Iterator[bytes]:
    for run in RUNS[:3]:
        manifest = json.loads((run / "run.json").read_bytes())
        yield json.dumps(manifest).encode()
        resumed = [{"versions": manifest["versions"] | {"driver": "1.0"}}]
        yield json.dumps(manifest | {"config": {"kernels": [KERNEL]}, "resumed": resumed}).encode()


def picks(steptune: Path) -> Iterator[bytes]:
    read = ["op", "pass", "shape", "data", "precision", "recipe", "variant", "tuning"]
    for run in RUNS:
        done = subprocess.run([steptune, "pick", run, "-o", "-"], capture_output=True, check=True)
        file = json.loads(done.stdout)
        file["device"] = {"name": file["device"]["name"]}
        file["picks"] = [{name: pick[name] for name in read} for pick in file["picks"][-3:]]
        # Each is planned, which for a whole model would take most of the time.
        yield json.dumps(file).replace("layers=32", "layers=1").encode()
    mine = ["gemm", "fwd", "m=8 n=8 k=64", "normal", "bf16", "", "mine", "BM=64"]
    pick = dict(zip(read, mine, strict=True)) | {"kernel": 0}
    yield json.dumps(file | {"picks": [pick], "kernels": [KERNEL]}).encode()


def expressions(_: Path) -> Iterator[bytes]:
    yield from (b"layout != 'nn' || -m >> 1 < 1_000", b'layout == "nt" ? true : min(m, n, 8k)')
    for text in [KERNEL["macros"]["STEPS"], KERNEL["workspace"], KERNEL["require"][0]]:
        yield text.encode()


def tensor_files(_: Path) -> Iterator[bytes]:
    """tests/fuzz/safetensors.c supplies the length that half of them lack."""
    for dtype, size in {"BF16": 2, "F16": 2, "F32": 4, "F64": 8}.items():
        tensors = {
            "__metadata__": {"format": "pt"},
            "x": {"dtype": dtype, "shape": [2, 3, 2], "data_offsets": [0, 12 * size]},
            "bias": {"dtype": dtype, "shape": [4], "data_offsets": [12 * size, 16 * size]},
        }
        header, data = json.dumps(tensors).encode() + b"\n", bytes(range(128, 128 + 16 * size))
        yield header + data
        yield struct.pack("<Q", len(header)) + header + data


SEEDS: dict[str, Callable[[Path], Iterator[bytes]]] = {
    "axolotl": samples_in("axolotl"),
    "config": configs,
    "csv": sheets,
    "expression": expressions,
    "journal": journals,
    "manifest": manifests,
    "model": samples_in("models"),
    "picks": picks,
    "safetensors": tensor_files,
}


def dictionary(seeds: list[bytes]) -> str:
    words = sorted({word for seed in seeds for word in re.findall(rb"\b[A-Za-z]\w{,30}\b", seed)})
    return "".join(
        '"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in SPLINTERS + words
    )


def write_seeds(target: str, steptune: Path, folder: Path) -> list[Path]:
    """Writes FOLDER/dictionary and FOLDER/seeds/, and returns the seeds' paths."""
    seeds = list(SEEDS[target](steptune))
    (folder / "seeds").mkdir(parents=True, exist_ok=True)
    (folder / "dictionary").write_text(dictionary(seeds))
    paths = [folder / "seeds" / str(number) for number in range(len(seeds))]
    for path, seed in zip(paths, seeds, strict=True):
        path.write_bytes(seed)
    return paths


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    for name in SEEDS:
        write_seeds(name, Path(sys.argv[1]), Path(sys.argv[2]) / name)
        print(name)
