"""The verdicts of `compare`, and its exit codes."""

import json
import math
import random

import pytest
from comparing import FORMATS, STEADY, failed, timed
from sheets import as_journal, as_text, sweep


def by_name(report):
    return {each["name"]: each for each in report["rows"]}


FAILURES = "unsupported skipped wrong compile_error crashed timeout out_of_memory".split()
NO_INTERVAL = {"time_low_us": "", "time_high_us": ""}
CASES = {
    "within the threshold": (timed(100), timed(102), "same", 0, ""),
    "beyond it": (timed(100), timed(103.1), "slower", 1, ""),
    "exactly at it": (timed(100, 0), timed(103, 0), "same", 0, ""),
    "perhaps beyond it": (timed(100), timed(102.9), "unclear", 0, ""),
    "a gain": (timed(100), timed(90), "faster", 0, ""),
    "lost in noise": (timed(100, 0.08), timed(110, 0.08), "unclear", 0, ""),
    "above the noise": (timed(100, 0.08), timed(120, 0.08), "slower", 1, ""),
    "equal but noisy": (timed(100, 0.08), timed(100, 0.07), "unclear", 0, ""),
    "an interval from zero": (timed(100, 1), timed(101), "unclear", 0, ""),
    "no interval": (timed(100), timed(200, **NO_INTERVAL), "unclear", 0, "no interval"),
    "added": (None, timed(100), "new", 0, ""),
    "added and wrong": (None, failed("wrong"), "new", 0, "now wrong: the reason"),
    "removed": (timed(100), None, "missing", 1, ""),
    "mended": (failed("crashed"), timed(100), "new", 0, "was crashed: the reason"),
    "still bad": (failed("wrong"), failed("wrong"), "same", 0, "still wrong: the reason"),
    "went bad": (failed("unsupported"), failed("wrong"), "broken", 1, "now wrong: the reason"),
    "unverified": (timed(100), timed(50, verified="no"), "broken", 1, "no longer verified"),
    "never verified": (timed(100, verified="no"), timed(101, verified="no"), "same", 0, ""),
    "by parts": (timed(100), timed(101, verified="parts"), "same", 0, ""),
    "emulated": (timed(100), timed(101, math="emulated"), "same", 0, "now emulated"),
    "retuned": (timed(100), timed(110, tuning="stages=2"), "slower", 1, "another tuning"),
    **{
        status: (timed(100), failed(status), "broken", 1, f"now {status}: the reason")
        for status in FAILURES
    },
}


@pytest.mark.parametrize("case", CASES)
def test_a_verdict_and_its_exit_code(judge, case):
    base, new, verdict, code, note = CASES[case]
    report = judge(*(STEADY + [each] * bool(each) for each in (base, new)), check=code)
    found = by_name(report)[timed(1)["name"]]
    assert (found["verdict"], found["fails"], found["note"]) == (verdict, code == 1, note)
    if verdict in ("new", "missing", "broken"):
        assert found["error_verdict"] == found["memory_verdict"] == verdict


def test_the_interval_of_a_change(judge):
    base = timed(100, time_low_us=99, time_high_us=103)
    (found,) = judge([base], [timed(110, time_low_us=106, time_high_us=111)])["rows"]
    below = math.hypot(math.log(110 / 106), math.log(103 / 100))
    above = math.hypot(math.log(111 / 110), math.log(100 / 99))
    assert [found[name] for name in ("change", "change_low", "change_high")] == pytest.approx(
        [0.1, 1.1 / math.exp(below) - 1, 1.1 * math.exp(above) - 1], rel=1e-4
    )


@pytest.mark.parametrize(
    ("column", "base", "new", "verdict"),
    [
        ("error", 0.01, 0.0102, "same"),
        ("error", 0.01, 0.0104, "less_accurate"),
        ("error", 0.01, 0.009, "more_accurate"),
        ("error", 0, 5e-7, "same"),
        ("error", 0, 0.01, "less_accurate"),
        ("error", 0.01, "", "unclear"),
        ("peak_bytes", 1000, 1030, "same"),
        ("peak_bytes", 1000, 1031, "larger"),
        ("peak_bytes", 1000, 900, "smaller"),
        ("peak_bytes", "", "", "same"),
    ],
)
def test_error_and_memory_fail_only_on_request(judge, column, base, new, verdict):
    runs = [timed(100, **{column: base})], [timed(100, **{column: new})]
    (found,) = judge(*runs, check=0)["rows"]
    assert found["error_verdict" if column == "error" else "memory_verdict"] == verdict
    judge(*runs, "--fail-on", "less_accurate,larger", check=verdict in ("less_accurate", "larger"))


def test_the_options_move_the_gate(judge):
    runs = [timed(100), *STEADY], [timed(105), *STEADY, timed(1, m=2)]
    assert judge(*runs, check=1)["message"] == "1 slower"
    assert judge(*runs, "--threshold", "7.5%", check=0)["threshold"] == 0.075
    assert judge(*runs, "--fail-on", "none", check=0)["counts"]["slower"] == 1
    assert judge(*runs, "--fail-on", "Broken, new", check=1)["message"] == "1 new"


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        *(("--threshold", value, "a percentage") for value in ["-1", "2,5", "nan", "inf", "%"]),
        ("--fail-on", "slowr", 'did you mean "slower"'),
        ("--fail-on", ",", "names nothing"),
        ("--allow", "devise", 'did you mean "device"'),
        ("--format", "junt", 'did you mean "junit"'),
        ("--format=table", "--output=new.csv", "would overwrite"),
    ],
)
def test_bad_usage_names_the_cause(compare, option, value, cause):
    done = compare(STEADY, STEADY, option, value, check=2)
    assert cause in done.stderr and not done.stdout


@pytest.mark.parametrize("condition", ["device", "regime", "timer", "cache"])
def test_other_conditions_must_be_allowed(judge, condition):
    runs = [timed(100)], [timed(200, **{condition: "other"})]
    refused = judge(*runs, check=3)
    assert f"is other; --allow {condition}" in refused["message"]
    assert refused["counts"]["slower"] == 0
    others = {"device", "regime", "timer", "cache"} - {condition}
    judge(*runs, "--allow", ",".join(others), check=3)
    allowed = judge(*runs, "--allow", condition, check=1)
    assert allowed["changed_conditions"] == {
        condition: {"base": runs[0][0][condition], "new": "other"}
    }


def test_a_crash_that_knows_no_timer_is_broken(judge):
    judge([timed(100)], [{**failed("crashed"), "timer": "", "cache": ""}], check=1)


def test_runs_with_nothing_in_common_never_pass(judge):
    assert "no candidate in common" in str(judge([timed(1)], STEADY, check=1)["notes"])
    judge([timed(1)], STEADY, "--fail-on", "slower", check=3)
    assert "--allow device" in judge([timed(1, device="cpu")], STEADY, check=3)["message"]
    assert judge(STEADY, [], check=1)["message"] == "2 missing"
    assert "BASE has no rows" in judge([], STEADY, check=3)["notes"]
    judge([], [], check=3)
    judge([failed("unsupported")], [failed("unsupported")], check=3)


def test_mostly_unclear_rows_are_inconclusive(judge):
    def runs(count):
        return [STEADY + [timed(time, 0.1, m) for m in range(count)] for time in (100, 101)]

    judge(*runs(2), check=0)
    assert "unclear (3 of 5)" in judge(*runs(3), check=3)["message"]
    base, new = runs(3)
    judge(base, new[1:], check=1)
    bare = [timed(100, **NO_INTERVAL)], [timed(101, **NO_INTERVAL)]
    assert "lack time_low_us" in judge(*bare, check=3)["message"]


def test_a_gain_near_the_threshold_passes(judge):
    assert judge([timed(100)], [timed(97.2)], check=0)["counts"]["unclear"] == 1


def test_repeats_are_folded(judge):
    (found,) = judge([timed(t) for t in (101, 99, 100)], [timed(110)], check=1)["rows"]
    assert (found["base"]["time_us"], found["verdict"]) == (100, "slower")
    assert judge([timed(t) for t in (100, 100, 112)], [timed(110)])["counts"]["unclear"] == 1
    flaky = judge([timed(100)], [timed(100), failed("crashed"), timed(100)], check=1)
    assert flaky["message"] == "1 broken" and "folded into it: 2" in flaky["notes"][-1]


def test_a_candidate_under_two_regimes_is_matched_in_each(judge):
    base = [timed(100), timed(120, regime="sustained")]
    rows = judge(base, [timed(130, regime="sustained"), timed(101)], check=1)["rows"]
    assert [(each["name"].split()[-1], each["verdict"]) for each in rows] == [
        ("(regime=sustained)", "slower"),
        ("(regime=burst)", "same"),
    ]


def write_run(folder, rows, candidates=None, **versions):
    folder.mkdir()
    (folder / "rows.jsonl").write_text(as_journal(rows))
    manifest = {
        "format_version": 1,
        "candidates": candidates or len(rows),
        "versions": {"commit": folder.name, "driver": "580.1", "cupti": "13.0", **versions},
    }
    (folder / "run.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("format", FORMATS)
def test_changed_versions_and_unfinished_runs_are_named(steptune, tmp_path, format):
    write_run(tmp_path / "a", sweep())
    write_run(tmp_path / "b", sweep()[:5], candidates=8, driver="590.2", cupti=None, nvrtc="13.1")
    done = steptune("compare", "a", "b", "--format", format, check=1)
    for note in [
        "driver changed from 580.1 to 590.2",
        "cupti changed from 13.0 to none",
        "nvrtc changed from none to 13.1",
        "NEW is unfinished or cut off: it has 5 of 8 rows",
    ]:
        assert note in done.stdout
    assert "commit changed" not in done.stdout
    assert "3 missing; NEW is unfinished or cut off" in done.stderr


def test_a_cut_off_file_is_named(steptune, compare, tmp_path):
    whole = as_text(sweep()).encode()
    assert "new.csv:9: the file is cut off" in compare(whole, whole[:-40], check=2).stderr
    (tmp_path / "cut.jsonl").write_text(as_journal(sweep())[:-40], encoding="utf-8-sig")
    assert "BASE is cut off in its last" in steptune("compare", "cut.jsonl", "base.csv").stdout
    write_run(tmp_path / "a", sweep())
    (tmp_path / "a/results.csv").write_text(as_text(sweep()[:7]))
    assert "it has 7 of 8 rows" in steptune("compare", "a/results.csv", "base.csv").stdout


def test_what_may_explain_a_change_is_noted(steptune, tmp_path):
    for name, watts, others, spread in [("a", 700, 0, 0.003), ("b", 350, 1, 0)]:
        write_run(tmp_path / name, [timed(100, spread)])
        manifest = json.loads((tmp_path / name / "run.json").read_text())
        manifest["device"] = {"power_limit_w": watts, "other_processes": others}
        manifest["data_files"] = {"x.safetensors": name}
        (tmp_path / name / "run.json").write_text(json.dumps(manifest))
    assert json.loads(steptune("compare", "a", "b", "--format", "json").stdout)["notes"] == [
        "many intervals of NEW have no width; were its times saved rounded?",
        "NEW shared its GPU with other processes",
        "the power limit changed from 700 W to 350 W",
        "the contents of x.safetensors changed",
    ]


def test_real_runs_are_compared(steptune):
    words = ["run", "gemm", "m=16", "n=16", "k=32", "--device", "cpu", "-o"]
    steptune(*words, "a", "precision=bf16")
    steptune(*words, "b", "precision=bf16,fp8", "verify=false")
    steptune("compare", "a", "a/rows.jsonl")
    report = json.loads(steptune("compare", "a", "b", "--format", "json", check=1).stdout)
    assert [each["verdict"] for each in report["rows"]] == ["broken", "new"]


def noisy_run(generator, slowdown=1):
    """Runs of one kernel differ by up to 1%, and each time is known within 0.1% to 2%."""
    return [
        timed(m * slowdown * generator.uniform(0.995, 1.005), generator.uniform(0.001, 0.02), m)
        for m in range(1, 401)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_noise_raises_no_alarm_and_hides_no_loss_of_5_percent(judge, seed):
    generator = random.Random(seed)
    base = noisy_run(generator)
    counts = judge(base, noisy_run(generator), check=0)["counts"]
    assert counts["slower"] == counts["faster"] == 0
    assert judge(base, noisy_run(generator, 1.05), check=1)["counts"]["slower"] == len(base)


def wild_run(generator):
    """With failures, gaps, repeats and a second regime."""

    def one(m):
        if generator.random() < 0.1:
            return failed(generator.choice(["wrong", "skipped"]), m)
        spread = generator.choice([0.002, 0.01, 0.05])
        return timed(
            round(m * 1000 * generator.uniform(0.95, 1.05), 1),
            spread,
            m,
            error=generator.choice([0, 0.01, 0.0101, 0.02, ""]),
            peak_bytes=generator.choice([10**9, 10**9 + 1, 2 * 10**9]),
            regime="sustained" if m % 10 == 0 and generator.random() < 0.5 else "burst",
        )

    rows = [one(generator.randint(1, 150)) for _ in range(250)]
    return [
        {key: round(cell, 4) if isinstance(cell, float) else cell for key, cell in each.items()}
        for each in rows
    ]


@pytest.fixture(params=range(3))
def generator(request):
    return random.Random(request.param)


def verdicts(each):
    return [each["verdict"], each["error_verdict"], each["memory_verdict"]]


def test_a_run_against_itself_is_all_same(judge, generator):
    rows = wild_run(generator)
    report = judge(rows, generator.sample(rows, len(rows)), check=0)
    assert {verdict for each in report["rows"] for verdict in verdicts(each)} == {"same"}


def test_swapping_the_runs_mirrors_the_verdicts(judge, generator):
    opposites = {"slower": "faster", "less_accurate": "more_accurate", "larger": "smaller"}
    opposites |= {"missing": "new", "same": "same", "unclear": "unclear"}
    opposites |= {value: key for key, value in opposites.items()}
    runs = [[each for each in wild_run(generator) if each["status"] == "ok"] for _ in range(2)]
    forth, back = (by_name(judge(*pair, "--allow", "regime")) for pair in (runs, runs[::-1]))
    assert {verdict for each in forth.values() for verdict in verdicts(each)} == set(opposites)
    assert {name: verdicts(each) for name, each in back.items()} == {
        name: [opposites[verdict] for verdict in verdicts(each)] for name, each in forth.items()
    }


def through_a_spreadsheet(rows, generator):
    def german(cell):
        return (
            f"{cell:,}".translate(str.maketrans(",.", ".,")) if not isinstance(cell, str) else cell
        )

    rows = [
        {"my note": "a; b", **{key: german(cell) for key, cell in each.items()}} for each in rows
    ]
    columns = generator.sample(list(rows[0]), len(rows[0]))
    lines = as_text(generator.sample(rows, len(rows)), columns, delimiter=";").splitlines()
    lines.insert(generator.randrange(len(lines)), ";;;")
    return "\r\n".join(["Nightly, März;;", "", *lines, ""]).encode("utf-8-sig")


@pytest.mark.parametrize("format", FORMATS)
def test_order_spreadsheets_and_locale_change_nothing(compare, generator, format):
    runs = wild_run(generator), wild_run(generator)
    options = "--format", format, "--allow", "regime"
    wanted = compare(*runs, *options, check=1, env={"LC_ALL": "C"}).stdout
    saved = [through_a_spreadsheet(rows, generator) for rows in runs]
    assert compare(*saved, *options, check=1, env={"LC_ALL": "de_DE.UTF-8"}).stdout == wanted
