"""Rows with known times, and fixtures that compare two runs of them."""

import json

import pytest
from sheets import as_text, row, sweep

FORMATS = ["table", "markdown", "json", "junit"]
HEADER = as_text(sweep()).splitlines(keepends=True)[0]


def timed(time_us, spread=0.003, m=1, **changes):
    interval = {"time_low_us": time_us * (1 - spread), "time_high_us": time_us * (1 + spread)}
    return row(m, "bf16", "hopper", time_us, **{"peak_bytes": 1000, **interval, **changes})


def failed(status, m=1, message="the reason"):
    times = dict.fromkeys(["time_low_us", "time_high_us", "error", "math"], "")
    return {**timed(1, m=m, status=status, message=message, verified="no", **times), "time_us": ""}


STEADY = [timed(50, m=m) for m in (7, 8)]


@pytest.fixture
def compare(steptune, tmp_path):
    """Each side is a list of rows, or the bytes of a file."""

    def run(base, new, *options, **settings):
        for name, rows in [("base.csv", base), ("new.csv", new)]:
            if isinstance(rows, list):
                rows = (as_text(rows) if rows else HEADER).encode()
            (tmp_path / name).write_bytes(rows)
        return steptune("compare", "base.csv", "new.csv", *options, **settings)

    return run


@pytest.fixture
def judge(compare):
    def run(base, new, *options, check=None):
        done = compare(base, new, "--format", "json", *options, check=check)
        report = json.loads(done.stdout)
        assert done.returncode == {"passed": 0, "failed": 1, "inconclusive": 3}[report["result"]]
        return report

    return run
