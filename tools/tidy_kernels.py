"""Runs clang-tidy on the device code, as plain C++ with the macros of real specialisations.

Standard input is the table that `steptune compile` prints. The arguments are .cu and .cuh files.
$ANALYZER_OPTIONS has any further options for clang.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

Macros = frozenset[tuple[str, str]]

# The analyzer starts from functions in headers too, since a whole kernel is more than it follows.
OPTIONS = (
    "-xc++ -std=c++17 --target=nvptx64-nvidia-cuda -nostdinc -Ikernels -Iexamples"
    " -include tools/cuda_builtins.h -Xclang -analyzer-opt-analyze-headers"
)
# The first does not see asm write its outputs; the second objects to a value that only another
# specialisation reads.
CHECKS = "--checks=-bugprone-infinite-loop,-clang-analyzer-deadcode.DeadStores"
# What no macro can do. Clang lacks the asm constraint "C", so such texts go by address.
RESPELLINGS = {'"C"(': '"l"(', "extern __shared__": "extern"}


def read_specialisations(table: str, zeros: dict[str, str]) -> Iterator[tuple[str, Macros]]:
    """The table spells ST_TILE_M as tile_m, and leaves out the macros that are zero."""
    for entry, row in re.findall(r"^(\w+)( +\d.*)", table, re.MULTILINE):
        given = {f"ST_{name.upper()}": value for name, value in re.findall(r"(\w+)=(\S+)", row)}
        yield entry, frozenset((zeros | given).items())


def entries_of(text: str) -> set[str]:
    """The kernels that a source defines. A function that it calls may share another's name."""
    marks = ["__global__", *re.findall(r"#define (\w+) .*__global__", text)]
    heads = re.findall(rf"\b(?:{'|'.join(marks)})\b[^{{;]*", text)
    return {name for head in heads for name in re.findall(r"(\w+)\(", head)}


def covering(specialisations: list[Macros]) -> Iterator[Macros]:
    """A few, among which every macro takes each of its values."""
    missing = set().union(*specialisations)
    while missing:
        best = max(specialisations, key=lambda macros: len(macros & missing))
        missing -= best
        yield best


def respell(texts: dict[Path, str], folder: Path) -> Iterator[str]:
    """Writes copies in plain C++, and yields the options that have clang read them instead."""
    for index, (path, text) in enumerate(texts.items()):
        for cuda, plain in RESPELLINGS.items():
            text = text.replace(cuda, plain)
        copy = folder / str(index)
        copy.write_text(text, encoding="utf-8")
        yield from ("-Xclang", "-remap-file", "-Xclang", f"{path};{copy}")


def tidy(source: Path, macros: Macros, options: list[str]) -> str:
    """Returns the complaints."""
    definitions = [f"-D{name}={value}" for name, value in sorted(macros)]
    command = ["clang-tidy", "--quiet", CHECKS, str(source), "--", *options, *definitions]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return ""
    given = " ".join(word for word in definitions if not word.endswith("=0"))
    return f"{source} {given}\n{result.stdout or result.stderr}"


def main() -> int:
    texts = {Path(name): Path(name).read_text(encoding="utf-8") for name in sys.argv[1:]}
    zeros = dict.fromkeys(re.findall(r"\bST_\w+", " ".join(texts.values())), "0")
    specialisations = list(read_specialisations(sys.stdin.read(), zeros))
    if not specialisations:
        sys.exit("standard input lists no kernel")

    jobs = []
    for path, text in texts.items():
        if path.suffix == ".cu":
            entries = entries_of(text)
            own = [macros for entry, macros in specialisations if entry in entries]
            jobs += [(path, macros) for macros in covering(own or [frozenset(zeros.items())])]

    with TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        further = os.environ.get("ANALYZER_OPTIONS", "")
        options = [*OPTIONS.split(), *further.split(), *respell(texts, Path(folder))]
        complaints = list(pool.map(lambda job: tidy(job[0], job[1], options), jobs))
    # One mistake tends to fail all of a source's specialisations, so only the first is shown.
    shown = set()
    for (path, _), complaint in zip(jobs, complaints, strict=True):
        if complaint and path not in shown:
            print(complaint, end="")
            shown.add(path)
    return 1 if shown else 0


if __name__ == "__main__":
    sys.exit(main())
