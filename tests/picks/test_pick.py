"""`pick`, on made-up results."""

import json

import pytest
from sheets import as_text, row, sweep


@pytest.fixture
def pick(steptune, tmp_path):
    """Picks from these rows as a bare CSV file. Returns the process and any picks file."""

    def run(rows, *options, check=0):
        (tmp_path / "rows.csv").write_text(as_text(rows, list({k: 0 for r in rows for k in r})))
        file = tmp_path / "new/picks.json"
        done = steptune("pick", "rows.csv", "-o", file, *options, check=check)
        return done, json.loads(file.read_text()) if file.exists() else None

    return run


def line_with(done, *words):
    (line,) = (line for line in done.stdout.splitlines() if set(words) <= set(line.split()))
    return line


def test_each_case_and_recipe_gets_its_fastest_row(pick):
    done, file = pick(sweep())
    assert (file["picks_version"], file["device"]) == (1, {"name": "Imaginary GPU"})
    assert file["versions"] is None and "versions of its libraries are unknown" in done.stderr
    assert [(p["precision"], p["variant"], p["time_us"]) for p in file["picks"]] == [
        ("bf16", "hopper", 160.125),
        ("fp8", "hopper", 110.0),
        ("fp8", "hopper", 100.0),
        ("nvfp4", "hopper", 320.25),
        ("bf16", "cublaslt", 1250.375),
        ("fp8", "hopper", 1000.3),
    ]
    first, alone = file["picks"][:2]
    assert first["runner_up"]["variant"] == "cublaslt" and first["ties"] == []
    assert first["margin"] == pytest.approx(200.25 / 160.125 - 1)
    assert (alone["runner_up"], alone["margin"]) == (None, None)
    assert line_with(done, "4096", "bf16").endswith("+25.1%")
    assert "320.2*" in line_with(done, "nvfp4") and "* emulated" in done.stdout
    assert file["picks"][3]["math"] == "emulated" and "best" not in file


def test_ties_and_the_deciding_regime_are_told(pick):
    done, file = pick(
        [
            row(64, "bf16", "hopper", 100.0),
            row(64, "bf16", "cublaslt", 100.2),
            row(128, "bf16", "hopper", 100.0, sustained_us=132),
            row(128, "bf16", "cublaslt", 104.0, sustained_us=120),
        ]
    )
    tied, sustained = file["picks"]
    assert [tie["variant"] for tie in tied["ties"]] == ["cublaslt"]
    assert line_with(done, "64").endswith("+0.2%, tie")
    assert (sustained["variant"], sustained["decided_by"]) == ("cublaslt", "sustained")
    assert line_with(done, "128").endswith("+10.0% sustained")


def test_the_table_tells_two_tunings_of_a_variant_apart(pick):
    def tuned(band, time_us):
        tuning = f"tile_m=256 tile_n=192 stages=3 cluster=1 order=columns band={band}"
        plain = row(64, "bf16", "hopper", time_us, tuning=tuning)
        return {**plain, "name": f"{plain['name']} {tuning}"}

    done, _ = pick([tuned(16, 100.0), tuned(1, 110.0)])
    line = " ".join(line_with(done, "bf16").split())
    assert "order=columns band=16 100.0" in line and line.endswith(" with band=1 110.0 +10.0%")


def test_only_verified_rows_that_can_run_again_are_picked(pick):
    others = [
        row(64, "bf16", "cublaslt", 10.0, verified="no"),
        row(64, "bf16", "torch", 20.0),
        row(64, "bf16", "hopper", 30.0, tuning="stages=3", status="wrong"),
    ]
    done, file = pick(others, check=1)
    assert file is None and "nothing to pick" in done.stderr
    done, file = pick([*others, row(64, "bf16", "hopper", 40.0)])
    assert [(p["time_us"], p["runner_up"]) for p in file["picks"]] == [(40.0, None)]
    assert "1 row that went unverified" in done.stderr and "variant torch" in done.stderr


@pytest.mark.parametrize(
    ("options", "time_us"),
    [
        (["--max-error", "0.01"], 160.125),
        (["--max-error", "0.03"], 110.0),
        (["--max-error", "5%"], 100.0),
        (["--max-error", "0.03", "--max-memory", "128MiB"], 160.125),
        (["--max-error", "0.03", "--max-memory", "0.21 GB"], 110.0),
        (["--max-memory", "1g"], 100.0),
    ],
)
def test_limits_name_the_best_recipe(pick, options, time_us):
    done, file = pick(sweep()[:5], *options)
    assert [best["time_us"] for best in file["best"]] == [time_us]
    assert f"{time_us:.1f}" in done.stdout.partition("best recipe")[2]


def test_a_pick_keeps_to_the_limits_where_a_row_does(pick):
    rows = [row(64, "bf16", "cublaslt", 10.0, peak_bytes=2**26), row(64, "bf16", "hopper", 11.0)]
    _, file = pick(rows, "--max-memory", "32MiB")
    assert file["picks"][0]["variant"] == file["best"][0]["variant"] == "hopper"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--max-error", "1e-3"], "the least error is 0.00166 (bf16), above the limit of 0.001"),
        (["--max-error", "0.01", "--max-memory", "512MiB"], "within the error limit is 1.0 GiB"),
    ],
)
def test_nothing_fits_says_why(pick, options, reason):
    done, file = pick(sweep(), *options, check=1)
    assert reason in done.stdout and reason in file["best"][1]["nothing_fits"]
    assert len(file["picks"]) == 6


@pytest.mark.parametrize("change", [{"device": "Other GPU"}, {"regime": "sustained"}])
def test_devices_and_regimes_are_not_mixed(pick, change):
    done, file = pick([*sweep(), row(64, "bf16", "hopper", 1.0, **change)], check=3)
    assert file is None and next(iter(change.values())) in done.stderr


@pytest.mark.parametrize("limit", ["-1", "nan", "much", "", "1e999", "1,5"])
@pytest.mark.parametrize("option", ["--max-error", "--max-memory"])
def test_a_bad_limit_is_refused(pick, option, limit):
    done, file = pick(sweep(), f"{option}={limit}", check=2)
    assert file is None and option in done.stderr


def test_where_the_picks_go(steptune, tmp_path):
    (tmp_path / "rows.csv").write_text(as_text(sweep()))
    assert len(json.loads(steptune("pick", "rows.csv", "-o", "-").stdout)["picks"]) == 6
    assert "-o FILE saves them" in steptune("pick", "rows.csv").stderr
    assert "would overwrite" in steptune("pick", "rows.csv", "-o", "rows.csv", check=2).stderr


@pytest.mark.parametrize("results", ["out", "out/results.csv"])
def test_the_picks_replace_no_file_of_their_run(steptune, tmp_path, results):
    steptune("tune", "gemm", "m=8", "n=16", "k=16", "precision=bf16", "--device=cpu", "-o", "out")
    for name in ("run.json", "rows.jsonl", "trials.jsonl"):
        file = tmp_path / "out" / name
        before = file.read_bytes()
        assert "would overwrite" in steptune("pick", results, "-o", file, check=2).stderr
        assert file.read_bytes() == before
    steptune("pick", results, "-o", "out/picks.json")


def test_nothing_is_picked_from_a_card_that_posed(pick):
    done, file = pick([row(4096, "bf16", "cublaslt", 9, device="Imaginary GPU as sm_80")], check=3)
    assert "stand for neither card" in done.stderr and file is None
