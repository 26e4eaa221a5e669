"""100,000 rows take time and memory in proportion."""

import os
import shutil

import pytest
from sheets import as_journal, as_text, sweep


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds 10000.csv, 100000.csv, and the same as folders with only a rows.jsonl."""
    folder = tmp_path_factory.mktemp("large")
    header, lines = as_text(sweep()[:5]).split("\n", 1)
    for count in (10_000, 100_000):
        (folder / str(count)).mkdir()
        for name, start, case in [
            (f"{count}.csv", header + "\n", lines),
            (f"{count}/rows.jsonl", "", as_journal(sweep()[:5])),
        ]:
            cases = (case.replace("m=4096", f"m={m}") for m in range(count // 5))
            with open(folder / name, "w") as file:
                file.write(start)
                file.writelines(cases)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize(
    ("command", "format", "ending"),
    [
        ("report", "table", ".csv"),
        ("report", "csv", ""),
        ("compare", "table", ""),
        ("compare", "json", ".csv"),
    ],
)
def test_time_and_memory_grow_linearly(build, folder, command, format, ending):
    def usage(count):
        inputs = [folder / f"{count}{ending}"] * (2 if command == "compare" else 1)
        words = [build / "steptune", command, *inputs, "--format", format, "-o", folder / "out"]
        _, status, used = os.wait4(os.posix_spawn(words[0], words, os.environ), 0)
        assert status == 0
        return used

    small, large = usage(10_000), usage(100_000)
    assert large.ru_utime < 30 * max(small.ru_utime, 0.03)  # Quadratic time would give 100.
    assert large.ru_maxrss < 250_000
