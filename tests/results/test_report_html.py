"""The HTML report, as a browser shows it."""

# ruff: noqa: RUF001  (the page has real multiplication signs and dashes)

import json
import re
from pathlib import Path

import pytest
from browser import Browser
from publishlib.picture import find_chromium
from sheets import as_text, row, steps, sweep

H100 = Path(__file__).resolve().parents[2] / "results/h100"
HOSTILE = (
    "</script><script>window.ran=1</script><!--<script><img src=x.png onerror=window.ran=1>"
    "{{data}}&amp;'\"\\"
)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    program = find_chromium()
    if not program:
        pytest.skip("needs Chromium")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(chromium, steptune, tmp_path):
    """Opens the report of some results, or of a list of rows. Nothing may go wrong on the page."""

    def check():
        assert chromium.heard("Runtime.exceptionThrown") == []
        assert chromium.heard("Log.entryAdded") == []
        asked = [each["request"]["url"] for each in chromium.heard("Network.requestWillBeSent")]
        assert set(asked) <= {(tmp_path / "report.html").as_uri(), "data:,"}
        assert not re.search("NaN|undefined", chromium.each("main", "node.innerHTML")[0])

    def run(*inputs, **options):
        if isinstance(inputs[0], list):
            (tmp_path / "in.csv").write_text(as_text(inputs[0]), encoding="utf-8")
            inputs = ["in.csv"]
        steptune("report", *inputs, "-o", "report.html")
        chromium.open(tmp_path / "report.html", **options)
        check()
        return chromium

    yield run
    check()


@pytest.fixture
def folder(tmp_path):
    """Writes a run's folder, with a journal of those rows."""

    def write(name, rows, /, **manifest):
        (tmp_path / name).mkdir()
        with open(tmp_path / name / "rows.jsonl", "w", encoding="utf-8") as journal:
            for each in rows:
                record = {key: value for key, value in each.items() if value != ""}
                record.update(planned=True, emulated=each["math"] == "emulated")
                print(json.dumps(record), file=journal)
        manifest = {"format_version": 1, "candidates": len(rows), **manifest}
        (tmp_path / name / "run.json").write_text(json.dumps(manifest), encoding="utf-8")
        return name

    return write


def column(page, title):
    place = [text.rstrip(" ↑↓") for text in page.texts("#rows th")].index(title) + 1
    return page.texts(f"#rows td:nth-child({place})")


def kernel(part, name, time_us):
    return {"part": part, "name": name, "time_us": time_us}


def test_users_text_is_never_markup(steptune, tmp_path):
    rows = [row(64, "bf16", HOSTILE, 1.0, message=HOSTILE, device=HOSTILE)]
    (tmp_path / "in.csv").write_text(as_text(rows), encoding="utf-8")
    page = steptune("report", "in.csv", "--format", "html").stdout
    before, data = page.split('<script id="data" type="application/json">')
    data, after = data.split("</script>")
    assert HOSTILE in json.loads(data)["rows"][0]
    assert "<" not in data
    assert "window.ran" not in before + after


def test_it_opens_on_the_best_of_each_case_and_precision(show):
    page = show(sweep())
    assert page.texts("#answer tbody tr:first-child > *") == [
        "m 4096",
        "160.1 µs hopper 858 TFLOP/s · error 0.166%",
        "100.0 µs 1.60× fastest hopper 1374 TFLOP/s · error 3.75%",
        "320.3 µs emulated 0.50× hopper 429 TFLOP/s · error 13.4%",
    ]
    assert page.texts("#answer tbody tr:last-child td")[0].startswith("1.250 ms cublaslt")
    assert page.texts(".headline") == ["858 – 879", "1.25× – 1.60×", "0.50×"]
    assert page.each("#answer tbody", "node.getBoundingClientRect().bottom < innerHeight") == [True]


def test_the_answer_is_that_of_comparison_csv(show, read_csv):
    page = show(H100 / "gemm")
    page.activate("#answer .card .more")
    cases = read_csv(H100 / "gemm/comparison.csv")
    for place, precision in enumerate(("bf16", "fp8", "nvfp4"), start=2):
        cells = page.texts(f"#answer tbody td:nth-child({place})")
        for cell, case in zip(cells, cases, strict=True):
            assert bool(cell) == bool(case[f"{precision}_us"])
            if cell:
                time_us = float(cell.split()[0]) * {"µs": 1, "ms": 1000}[cell.split()[1]]
                assert time_us == pytest.approx(float(case[f"{precision}_us"]), rel=5e-4)
                assert case[f"{precision}_variant"] in cell


def test_the_frontier_names_what_nothing_beats(show):
    rows = sweep()
    rows[2]["error"] = 0.01
    page = show(rows)
    assert set(page.texts("#frontier .label")) == {
        "bf16 hopper",
        "fp8 hopper scaling=block",
        "fp8 hopper",
        "nvfp4 (emulated) hopper",
    }
    corners = set(page.each("#frontier .frontier", "node.getAttribute('points')")[0].split())
    places = page.each("#frontier .mark", "node.getAttribute('transform')")
    places = [re.findall(r"[\d.]+", place)[:2] for place in places]
    assert [f"{float(x):.1f},{float(y):.1f}" in corners for x, y in places].count(True) == 3


def test_throughput_follows_the_swept_size_under_the_devices_roofs(show):
    page = show(H100 / "ln_mlp-tokens")
    assert page.texts("#size option") == ["tokens", "FLOP"]
    assert page.each("#throughput .trace", "node.points.length") == [9] * 4
    assert page.texts("#roofline .label") == ["bf16 peak 989", "fp8 peak 1979"]


def test_roofs_come_from_the_run_or_else_from_the_cards_name(show, folder):
    rows = [row(64, "bf16", "hopper", 10.0, gbps=500)]
    device = {"name": "Imaginary GPU", "peak_tflops": {"bf16": 400}, "peak_gbps": 1000}
    assert show(folder("run", rows, device=device)).texts("#roofline .label") == ["bf16 peak 400"]
    assert "not known" in show(rows).texts("#roofline-note")[0]
    rows[0].update(device="NVIDIA H200", tflops="")
    assert show(rows).texts("#roofline .label") == ["memory peak 4800"]


def test_a_finished_run_takes_its_kernels_from_the_journal(show, folder, tmp_path):
    rows = sweep()[:2]
    journal = [each | {"kernels": [kernel("", f"{each['variant']}_gemm", 100)]} for each in rows]
    folder("run", journal[::-1])
    (tmp_path / "run/results.csv").write_text(as_text(rows), encoding="utf-8")
    assert show("run").each("#kernels .stack .bar", "node.title") == [
        "hopper_gemm: 100.0 µs, 62.5%",
        "cublaslt_gemm: 100.0 µs, 49.9%",
    ]


def test_thousands_of_launches_fold_into_their_layers(show, folder):
    parts = {"mlp.fc1.dgrad": 3, "mlp.fc2.dgrad": 2, "attention.core": 1}
    kernels = [
        kernel(f"layer{layer}.{part}", "gemm" if "fc" in part else "flash", time_us)
        for layer in range(1000)
        for part, time_us in parts.items()
    ]
    kernels.append(kernel("", "adam", 4000))
    page = show(folder("run", [row(64, "bf16", "hopper", 10000.0, kernels=kernels)]))

    def shares(grouping):
        page.enter("#grouping", grouping)
        return page.each("#kernels .stack .bar", "node.title")

    adam = "adam: 4.000 ms, 40.0%"
    assert shares("part, 1 level") == ["layer*: 6.000 ms, 60.0%", adam]
    assert shares("part, 3 levels")[0] == "layer*.mlp.fc1: 3.000 ms, 30.0%"
    assert shares("kernel") == ["gemm: 5.000 ms, 50.0%", "flash: 1.000 ms, 10.0%", adam]
    page.activate("#kernels .entry")
    assert page.texts("#detail tbody tr")[1] == "layer*.mlp.fc1.dgrad ×1000 gemm 3.000 ms 30.0%"


def test_several_runs_give_a_history_and_the_latest_gives_the_answer(show, folder):
    def run(name, day, driver, bf16_us, fp8_us, **last):
        rows = [row(64, "bf16", "hopper", bf16_us), row(64, "fp8", "hopper", fp8_us)]
        rows.append(row(64, "nvfp4", "hopper", 50.0) | last)
        return folder(name, rows, started=f"2026-01-0{day}T12:00:00Z", versions={"driver": driver})

    friday = run("friday", 9, "581", 30.0, 10.0, status="wrong", time_us="")
    page = show(friday, run("monday", 5, "580", 10.0, 5.0), run("tuesday", 6, "580", 20.0, 8.0))
    assert page.texts("#runs tbody tr") == [
        "3 friday 2026-01-09 12:00 UTC driver 581",
        "2 tuesday 2026-01-06 12:00 UTC",
        "1 monday 2026-01-05 12:00 UTC",
    ]
    assert page.texts("#benchmarks .end") == ["wrong", "30.00 µs +50.0%", "10.00 µs +25.0%"]
    assert page.texts("#history-name")[0].endswith("emulated run 3: wrong")
    page.activate("#benchmarks .entry:nth-child(2)")
    assert page.count("#history-chart .mark") == 3
    assert page.texts("#answer tbody td")[1].startswith("10.00 µs 3.00× fastest")
    page.enter("#kind", "of every run")
    assert column(page, "vs bf16")[1::3] == ["2.00×", "2.50×", "3.00×"]


def test_runs_under_other_conditions_make_no_history(show, folder):
    burst = folder("burst", [row(64, "bf16", "hopper", 10.0)])
    page = show(burst, folder("long", [row(64, "bf16", "hopper", 20.0, regime="sustained")]))
    assert page.each("#history", "node.hidden") == [True]
    assert page.texts("#block option") == ["gemm fwd · burst", "gemm fwd · sustained"]


@pytest.mark.parametrize("warning", ["emulated", "unverified"])
def test_such_a_time_is_marked_wherever_it_is(show, folder, warning):
    change = {"math": "emulated"} if warning == "emulated" else {"verified": "no"}
    rows = [row(64, "fp8", "hopper", 10.0, gbps=9, kernels=[kernel("", "gemm", 10)], **change)]
    page = show(folder("first", rows), folder("second", rows))
    page.focus("#roofline .plot")
    page.press("ArrowRight")
    for (
        place
    ) in "#notices .answers>thead .answers>tbody #roofline #kernels #benchmarks #rows".split():
        assert warning in page.texts(place)[0], place
    page.press("Enter")
    assert warning in page.texts("#detail h2")[0]
    for chart in ("#frontier", "#throughput", "#roofline", "#history-chart"):
        marked = page.count(f"{chart} .plot>svg .emulated.mark") or "?" in page.texts(
            f"{chart} text"
        )
        assert marked, chart


def test_the_table_sorts_and_filters(show):
    failed = row(512, "bf16", "hopper", 1.0, status="crashed", message="fault") | {"time_us": ""}
    page = show([failed, *sweep()])
    page.activate("#rows th:nth-child(4) button")
    assert column(page, "time")[:2] + column(page, "time")[-1:] == [
        "100.0 µs",
        "110.0 µs",
        "crashed",
    ]
    page.press("Enter")
    assert column(page, "time")[0::8] == ["1.800 ms", "crashed"]
    page.activate("#rows th:first-child button")
    assert column(page, "case")[0].startswith("gemm m=512 ")
    page.enter("#filter", "M=4096 bf16 -cublaslt")
    assert column(page, "time") == ["160.1 µs"]
    page.enter("#filter", "m=409")
    assert page.texts("#count") == ["0 of 9"]
    page.activate("#notices button")
    assert column(page, "message") == ["fault"]


def test_the_keyboard_reaches_a_case_and_its_points(show):
    page = show(sweep())
    page.activate("#answer tbody tr:last-child th button")
    assert page.each("#case", "node.value") == ["m=32768"]
    page.press("Tab", "Tab", "End")
    assert page.texts("#frontier .tip")[0].startswith("fp8 1.000 ms 1.25×")
    page.press("Enter")
    assert page.texts("#detail[open] #detail-name") == [sweep()[-1]["name"]]
    page.press("Escape")
    assert page.count("#detail[open]") == 0


def test_users_text_stays_text_on_the_page(show, folder):
    texts = dict.fromkeys(("op", "data", "tuning", "device", "message", "figures"), HOSTILE)
    each = row(64, "bf16", HOSTILE, 1.0, kernels=[kernel(HOSTILE, HOSTILE, 1)], **texts)
    manifest = {"name": HOSTILE, "started": HOSTILE, "versions": {HOSTILE: HOSTILE}}
    page = show(*(folder(name, [each], **manifest) for name in ("<img src=x.png>", "__proto__")))
    page.activate("#rows td button")
    assert page.texts("h1") == [HOSTILE]
    assert page.texts("#detail dd").count(HOSTILE) == len(texts) + 1
    assert (page.count("img"), page.count("script")) == (0, 2)
    assert page.evaluate("window.ran") is None


def test_the_policy_stops_what_would_get_past_the_escaping(chromium, steptune, tmp_path):
    (tmp_path / "other.js").write_text("window.ran = 1")
    (tmp_path / "other.css").write_text("h1 { display: none }")
    page = steptune("report", H100 / "rope", "--format", "html").stdout
    planted = (
        "<script>window.ran = 1</script><script src=other.js></script>"
        "<link rel=stylesheet href=other.css><img src=other.png onerror='window.ran = 1'>"
    )
    (tmp_path / "planted.html").write_text(page.replace("</body>", planted), encoding="utf-8")
    chromium.open(tmp_path / "planted.html")
    assert chromium.evaluate("window.ran") is None
    assert chromium.each("h1", "[node.textContent, node.offsetHeight > 0]") == [["rope", True]]


def test_it_follows_the_systems_theme_and_fits_a_phone(show):
    def brightness(page):
        colour = page.each("body", "getComputedStyle(node).backgroundColor")[0]
        return sum(map(int, re.findall(r"\d+", colour))) / 765

    assert brightness(show(sweep())) > 0.9
    runs = [H100 / "tune-repeats/gemm-1", H100 / "tune-repeats/gemm-2", H100 / "ln_mlp"]
    page = show(*runs, width=360, scheme="dark")
    assert brightness(page) < 0.1
    assert page.each("html", "node.scrollWidth - node.clientWidth") == [0]
    page.activate("#theme")
    assert brightness(page) > 0.9


def test_every_published_op_draws(show):
    page = show(*sorted(path.parent for path in H100.glob("*/results.csv")))
    for block in page.texts("#block option"):
        page.enter("#block", block)
        assert page.count("#charts .plot") == 3, block
        assert "NaN" not in page.each("#charts", "node.innerHTML")[0], block


def test_a_run_on_the_cpu_claims_no_speed_up(show, steptune):
    steptune("run", "gemm", "m=32", "n=32", "k=32", "--device", "cpu", "-o", "run")
    page = show("run")
    assert not re.search("×|fastest|FLOP", page.texts("#answer")[0])
    assert page.count("#answer tbody .badge.emulated") == 3


@pytest.mark.parametrize(
    "changes",
    [
        {"status": "unsupported", "time_us": "", "message": "no such units"},
        {"error": 0, "tflops": 0, "gbps": 0, "shape": ""},
        {"time_us": 1e-300, "error": 1e308, "tflops": 1e308, "gbps": -1},
    ],
)
def test_odd_rows_still_make_a_page(show, changes):
    page = show([row(64, "bf16", "hopper", 1.0) | changes])
    assert page.count("#answer tbody .entry") == 2
    assert page.count("#charts .plot, #charts .empty") == 4


def test_an_unfinished_run_says_so(show, folder):
    page = show(folder("cut", sweep()[:2], candidates=8))
    assert page.texts("#notices") == ["incomplete Unfinished or cut off: cut."]


def test_ten_thousand_rows_stay_usable(show):
    page = show(
        [
            row(m, precision, "hopper", m / speed + 5, gbps=m)
            for m in range(1, 5001)
            for precision, speed in (("bf16", 10), ("fp8", 17))
        ]
    )
    assert page.count("body *") < 12000  # 5000 of them are the list of cases

    def script_seconds():
        metrics = page.call("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "TaskDuration")

    page.call("Performance.enable", timeDomain="threadTicks")
    page.activate("#rows th:first-child button")
    page.enter("#case", "m=17")
    page.enter("#filter", "m=4999 fp8")
    assert column(page, "time") == ["299.1 µs"]
    assert script_seconds() < 3
    page.call("Performance.disable")


def test_a_step_shows_its_figures_and_its_time_by_op_and_by_kernel(show, folder):
    rows = steps()
    rows[0]["kernels"] = [
        {"name": "gemm", "part": "layer*.mlp.fc1.forward", "time_us": 330000},
        {"name": "flash", "part": "layer*.attention", "time_us": 50000},
    ]
    page = show(folder("run", rows))
    lines = page.texts(".steps tbody tr")
    assert lines[:2] == ["batch 4", "bf16 graph 500.0 ms 1.00× 16384 56.0% 48.0 GiB 12.2500 0.166%"]
    assert lines[5].startswith("bf16 graph does not fit 96.0 GiB needs 98.1 GiB")
    assert page.texts(".steps .legend > span") == ["ln_mlp", "linear", "attention", "lm_loss"]
    assert page.each(".steps .bar[title]", "node.title")[0] == "ln_mlp: 330.0 ms, 66.0%"

    assert "error against the bf16 step" in page.texts("#frontier")[0]

    assert page.texts("#kernels .legend > span") == ["gemm", "flash"]
    page.enter("#grouping", "op")
    assert page.count("#kernels .entry") == 3
    assert page.texts("#kernels .legend > span")[0] == "ln_mlp"

    page.activate(".steps td button")
    assert page.texts("#detail tbody tr")[0] == "ln_mlp 330.0 ms 66.0%"
    assert "layer*.attention flash 50.00 ms 10.0%" in page.texts("#detail tbody tr")
