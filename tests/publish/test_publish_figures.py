"""The docs agree with results/h100/, and the headline's arithmetic is right."""

import re
import shutil
from pathlib import Path

import pytest
from publishlib import pages, picture
from publishlib.duels import add_passes, match, summary
from publishlib.figures import FIGURES
from publishlib.results import Results, Row, Rows

ROOT = Path(__file__).resolve().parents[2]


def rows(*lines):
    """Each line is "PASS SIZE TIME", and then any other cells."""

    def row(pass_, size, time, *cells):
        known = {"name": "", "recipe": "", "status": "ok", "pass": pass_, "time_us": time}
        return Row(known | {"shape": f"size={size}"} | dict(cell.split("=") for cell in cells))

    return Rows(row(*line.split()) for line in lines)


def summarize(duels):
    return summary(duels, lambda row: row["size"])


def test_the_docs_are_current():
    assert not list(pages.outdated(ROOT)), "run tools/publish.py --docs"
    assert not picture.is_outdated(ROOT), "run tools/publish.py --docs, with Chromium installed"


def test_every_figure_stands_once():
    text = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    assert sorted(re.findall(r"<!-- figure: (\S+) -->", text)) == sorted(FIGURES)


def test_a_summary_has_the_geometric_mean_and_the_loss():
    ours, theirs = rows("fwd 1 10", "fwd 2 40"), rows("fwd 2 20", "fwd 1 80", "bwd 1 1")
    assert summarize(match(ours, theirs)) == ["2", "2.000", "0.500", "2"]


def test_passes_add_up_before_they_are_compared():
    ours, theirs = rows("fwd 1 10", "bwd 1 30"), rows("fwd 1 40", "bwd 1 20")
    assert summarize(add_passes(match(ours, theirs))) == ["1", "1.500", "1.500", "1"]
    assert summarize(add_passes(match(ours, rows("fwd 1 40")))) == ["0 of 1", "", "", ""]


@pytest.mark.parametrize("odd", ["status=unsupported", "regime=sustained", "cache=warm"])
def test_a_case_without_a_comparable_time_shows_in_the_count(odd):
    usual, other = rows("fwd 1 10", "fwd 2 10"), rows("fwd 1 10", f"fwd 2 99 {odd}")
    for sides in ((usual, other), (other, usual)):
        assert summarize(match(*sides)) == ["1 of 2", "1.000", "1.000", "1"]


def test_a_ratio_of_emulated_times_is_marked():
    duels = match(rows("fwd 1 10 math=emulated"), rows("fwd 1 20"))
    assert summarize(duels) == ["1", "2.000\\*", "2.000\\*", "1"]


@pytest.mark.parametrize("name", ["gemm", "attention"])
def test_other_models_figures_come_from_their_own_rows(tmp_path, name):
    results, models = Results(tmp_path), f"{name}-models"
    shutil.copytree(ROOT / "results/h100", results.folder)
    assert FIGURES[models](results) != FIGURES[name](results)

    shutil.rmtree(results.folder / models)
    shutil.copytree(results.folder / name, results.folder / models)
    assert FIGURES[models](results) == FIGURES[name](results)
    headline = FIGURES["headline"](results).splitlines()
    theirs = [line for line in headline if f"{name} of other models" in line.lower()]
    added = [line.replace(" of other models", "") for line in theirs]
    assert len(added) == 3
    assert set(added) < set(headline)
