"""Stands in for steptune, peers.py and train.py, by its file's name. It "measures" by copying from
$SAMPLES, with steptune's times doubled. $FAULT is "FOLDER:KIND", and spoils that folder."""

import csv
import json
import os
import shutil
import signal
import sys
import time
from pathlib import Path

program, words = Path(sys.argv[0]).name, sys.argv[1:]
with open(os.environ["LOG"], "a") as log:
    print(program, *words, file=log)

if "--dry-run" in words:
    print(os.environ["OUTLINE"])
    sys.exit()
if "compile" in words[:1]:
    sys.exit(1)  # as for a kernel that spills, which stops no run

folder = Path(words[words.index("-o") + 1])
name = str(folder).partition("results/raw/")[2]
spoiled, _, kind = os.environ.get("FAULT", "").partition(":")
fault = kind if spoiled == name else ""
shutil.copytree(Path(os.environ["SAMPLES"], name), folder, ignore=shutil.ignore_patterns("peers"))
if program == "train.py":
    sys.exit()

(folder / "rows.jsonl").touch()
with open(folder / "results.csv", newline="") as file:
    rows = list(csv.DictReader(file))
for row in rows:
    if program == "steptune" and row["time_us"]:
        row["time_us"] = 2 * float(row["time_us"])
if "=" in fault:
    rows[-1].update([fault.split("=")])
with open(folder / "results.csv", "w", newline="") as file:
    writer = csv.DictWriter(file, rows[0])
    writer.writeheader()
    writer.writerows(rows[:-1] if fault == "short" else rows)

if fault == "shared":
    manifest = json.loads((folder / "run.json").read_text())
    manifest["device"]["other_processes"] = 1
    (folder / "run.json").write_text(json.dumps(manifest))
if fault.startswith("SIG"):
    os.kill(os.getppid(), signal.Signals[fault])
    time.sleep(0 if fault == "SIGKILL" else 60)
sys.exit(fault == "exit")
