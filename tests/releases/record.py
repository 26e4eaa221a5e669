#!/usr/bin/env python3
"""usage: tests/releases/record.py

Records what the built version promises and stores, in the folder of its name, which must already
hold the configs. A version that has been released is never recorded again."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from interface import ROOT, describe

BUILD = Path(os.environ.get("STEPTUNE_BUILD", ROOT / "build")).resolve()
MEASURED = ROOT / "results/h100"


def record(release):
    def steptune(*words, binary="steptune"):
        command = [BUILD / binary, *words]
        return subprocess.run(
            command, cwd=release, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    on_cpu = ["--device", "cpu", "--force", "-o"]
    steptune("run", "sweep.yaml", *on_cpu, "sweep")
    steptune("run", "dump.yaml", "--dump", *on_cpu, "dump")
    # No built-in variant is searched on the CPU, so this takes one of tests/tune/tunable.c.
    search = ["tune", "search.yaml", "variant=bowl", "--trials", "8"]
    steptune(*search, *on_cpu, "search", binary="steptune-tunable")
    shutil.copytree(MEASURED / "step-llama", release / "h100", dirs_exist_ok=True)
    steptune("pick", MEASURED / "attention", MEASURED / "linear", "-o", "picks.json")
    names = steptune("run", "sweep.yaml", "--dry-run", "--gpu", "h100")
    (release / "candidates.txt").write_text(names)
    promises = [f"{json.dumps(k)}: {json.dumps(v)}" for k, v in describe(steptune, release).items()]
    (release / "interface.json").write_text("{\n" + ",\n".join(promises) + "\n}\n")


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(__doc__)
    version = subprocess.check_output([BUILD / "steptune", "--version"], text=True).split()[1]
    record(Path(__file__).resolve().parent / version)
