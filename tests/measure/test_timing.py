"""Times are those of the work, checked on variants that take a known time."""

import itertools
import json
import statistics

import pytest

GEMM = ["gemm", "m=16", "n=16", "k=8"]
LINEAR = ["linear", "tokens=16", "in_features=16", "out_features=16", "precision=bf16"]


@pytest.fixture
def measure(steptune, read_csv, tmp_path):
    """Runs a sweep of one candidate. Returns its row, with its line of rows.jsonl as "record"."""
    numbers = itertools.count()

    def run(*words, device="cuda:0", binary="steptune-planted"):
        folder = tmp_path / f"out{next(numbers)}"
        steptune("run", *words, "--device", device, "-o", folder, binary=binary)
        (row,) = read_csv(folder / "results.csv")
        assert row["status"] == "ok", row["message"]
        return {**row, "record": json.loads((folder / "rows.jsonl").read_text())}

    return run


def assert_takes(row, microseconds):
    """A busy CPU oversleeps; a GPU adds only the small product and a gap."""
    excess = 3500 if row["timer"] == "clock" else 30
    assert microseconds * 0.999 <= float(row["time_us"]) <= microseconds + excess


def test_a_row_holds_the_median_of_its_samples(measure, device):
    row = measure(*GEMM, "variant=right", "microseconds=2000", device=device)
    samples = row["record"]["samples_us"]
    assert_takes(row, 2000)
    assert int(row["samples"]) == len(samples) >= 3
    assert float(row["time_us"]) == pytest.approx(statistics.median(samples), rel=1e-4)
    assert float(row["time_low_us"]) <= float(row["time_us"]) <= float(row["time_high_us"])
    assert (row["regime"], row["energy_j"]) == ("burst", "")
    if device == "cpu":
        assert (row["timer"], row["cache"], row["sm_mhz"]) == ("clock", "warm", "")
    else:
        assert row["cache"] == "cold"
        assert 200 < float(row["sm_mhz"]) < 4000


@pytest.mark.parametrize(("which", "microseconds"), [("bwd", 4000), ("train", 16000)])
def test_a_pass_times_its_own_phases(measure, device, which, microseconds):
    """Forward takes 12 ms and backward 4."""
    assert_takes(measure(*LINEAR, f"pass={which}", "verify=false", device=device), microseconds)


def test_a_library_is_timed_with_its_best_algorithm_that_loads(measure, device):
    row = measure(*GEMM, "variant=library", device=device)
    assert (row["tuning"], row["verified"]) == ("microseconds=1000", "full")
    assert "microseconds" not in row["name"]
    assert_takes(row, 1000)


def test_an_algorithm_that_the_user_names_is_kept(measure):
    row = measure(*GEMM, "variant=library", "microseconds=5000", device="cpu")
    assert row["tuning"] == "microseconds=5000"
    assert_takes(row, 5000)


@pytest.mark.gpu
def test_both_timers_agree(measure):
    words = [*GEMM, "variant=right", "microseconds=500"]
    cupti = measure(*words, "timer=cupti")
    events = measure(*words, "timer=events", "cache=warm")
    assert (cupti["timer"], events["timer"], events["cache"]) == ("cupti", "events", "warm")
    assert float(events["time_us"]) == pytest.approx(float(cupti["time_us"]), abs=15)

    kernels = {kernel["name"]: kernel["time_us"] for kernel in cupti["record"]["kernels"]}
    assert list(kernels) == ["planted_gemm", "planted_delay"]
    assert kernels["planted_delay"] == pytest.approx(502, abs=4)


@pytest.mark.gpu
def test_a_warm_cache_is_faster(measure):
    words = ["gemm", "m=8", "n=2048", "k=4096", "precision=bf16", "variant=cublaslt"]
    cold = measure(*words, "cache=cold", binary="steptune")
    warm = measure(*words, "cache=warm", binary="steptune")
    assert float(warm["time_us"]) < 0.95 * float(cold["time_us"])


@pytest.mark.gpu
def test_sustained_turns_give_energy(measure):
    row = measure(*GEMM, "variant=right", "microseconds=1000", "regime=sustained")
    assert_takes(row, 1000)
    assert (row["regime"], row["cache"]) == ("sustained", "warm")
    watts = float(row["energy_j"]) / (float(row["time_us"]) * 1e-6)
    assert 5 < watts < 1500


@pytest.mark.gpu
def test_each_part_of_a_composite_gets_its_algorithm_and_its_kernels(measure):
    words = ["linear", "tokens=512", "in_features=512", "out_features=512", "precision=bf16"]
    row = measure(*words, "variant=unfused", "timer=cupti", binary="steptune")
    pairs = (pair.partition(".algorithm=") for pair in row["tuning"].split())
    parts = {part for part, is_algorithm, _ in pairs if is_algorithm}
    assert parts == {"forward", "dgrad", "wgrad_and_bias"}
    assert parts <= {kernel["part"] for kernel in row["record"]["kernels"]}
