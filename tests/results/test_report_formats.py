"""Markdown and the dashboards' formats, read back by the programs that they are for."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from sheets import as_text, parse, row, sweep

DASHBOARDS = ["gbench", "github", "bencher"]
CONDITIONS = "Imaginary GPU, burst, cupti, cold"
GOOGLE_COMPARE = Path("/usr/share/benchmark/compare.py")
AWKWARD = (
    "a|b \\| <script>alert(1)</script> *c* _d_ `e` ![f](g) &amp; ~~h~~ $i$ # "
    "https://example.org www.example.org \"j\" 'k' é \\"
)


@pytest.fixture
def report(steptune, tmp_path):
    def run(rows, format, **options):
        (tmp_path / "rows.csv").write_text(as_text(rows), encoding="utf-8")
        return steptune("report", "rows.csv", "--format", format, **options).stdout

    return run


def times_us(text, format):
    """The names and times of a dashboard's file, with any repeated name."""
    if format == "bencher":
        pairs = json.loads(text, object_pairs_hook=list)
        return [(name, dict(dict(each)["latency"])["value"] / 1000) for name, each in pairs]
    if format == "github":
        return [(each["name"], each["value"]) for each in json.loads(text)]
    return [(each["name"], each["real_time"]) for each in json.loads(text)["benchmarks"]]


def rendered(markdown):
    """As GitHub's own parser reads it."""
    if not shutil.which("cmark-gfm"):
        pytest.skip("needs cmark-gfm")
    extensions = ["-e", "table", "-e", "autolink", "-e", "strikethrough", "-e", "tasklist"]
    html = subprocess.check_output(["cmark-gfm", "--unsafe", *extensions], input=markdown.encode())
    return ElementTree.fromstring(b"<body>" + html + b"</body>")


def cells(table):
    return [[cell.text or "" for cell in line] for line in table.iter("tr")]


def test_markdown_has_the_words_and_figures_of_the_table(report):
    rows = [*sweep(), row(512, "bf16", "hopper", 20.5, verified="no")]
    page = rendered(report(rows, "markdown"))
    assert "".join(page.itertext()).split() == report(rows, "table").split()
    assert [each.tag for each in page] == ["h2", "h3", *["table"] * 4, "p", "p"]
    heading, first = cells(page.find("table"))[:2]
    assert dict(zip(heading, first, strict=True))["nvfp4 us"] == "320.2*"


def test_users_text_stays_text_in_markdown(report):
    rows = [
        row(4096, "bf16", AWKWARD, 100, device=AWKWARD, name="a"),
        row(4096, "bf16", "hopper", 200, device=AWKWARD),
        row(4096, "bf16", "mine", 1, device=AWKWARD, name="# a", status="compile_error")
        | {"message": f"{AWKWARD}\n\n    - b\n/merge"},
    ]
    page = rendered(report(rows, "markdown"))
    structure = {"body", "h2", "h3", "table", "thead", "tbody", "tr", "th", "td", "ul", "li"}
    assert {each.tag for each in page.iter()} == structure
    assert page.find("h2").text.startswith(AWKWARD)
    assert cells(page.findall("table")[1])[1][1:3] == [AWKWARD, "100.0"]
    reason, name = page.iter("li")
    assert reason.text.split() == f"compile_error: {AWKWARD} - b /merge".split()
    assert name.text == "# a"


def test_gbench_entry(report):
    one = row(4096, "nvfp4", "hopper", 320.25, gbps=2.5)
    name = f"{one['name']} ({CONDITIONS}, emulated)"
    assert json.loads(report([one], "gbench"))["benchmarks"] == [
        {
            "name": name,
            "run_name": name,
            "run_type": "iteration",
            "repetitions": 1,
            "repetition_index": 0,
            "threads": 1,
            "iterations": 24,
            "real_time": 320.25,
            "cpu_time": 320.25,
            "time_unit": "us",
            "tflops": one["tflops"],
            "bytes_per_second": 2.5e9,
            "relative_error": 0.134,
            "peak_bytes": 134217728,
        }
    ]


def test_gbench_context_is_the_newest_runs(steptune, tmp_path):
    for folder, year in [("new", 2031), ("old", 2030)]:
        shutil.copytree(Path(__file__).parents[2] / "results/h100/rope", tmp_path / folder)
        path = tmp_path / folder / "run.json"
        manifest = json.loads(path.read_text())
        manifest["started"] = f"{year}-01-01T00:00:00Z"
        manifest["versions"] |= {"driver": folder, "commit": "abc"}
        path.write_text(json.dumps(manifest))
    context = json.loads(steptune("report", "new", "old", "--format", "gbench").stdout)["context"]
    assert context["date"] == "2031-01-01T00:00:00Z"
    assert (context["driver_version"], context["steptune_commit"]) == ("new", "abc")


def test_google_benchmarks_own_script_compares_two_runs(report, tmp_path):
    if not GOOGLE_COMPARE.exists():
        pytest.skip("needs Google Benchmark's compare.py")
    pytest.importorskip("scipy")
    slower = [each | {"time_us": each["time_us"] * 1.002} for each in sweep()]
    (tmp_path / "a.json").write_text(report(sweep(), "gbench"))
    (tmp_path / "b.json").write_text(report(slower, "gbench"))
    words = ["--dump_to_json", "changes.json", "benchmarks", "a.json", "b.json"]
    subprocess.run([sys.executable, "-B", GOOGLE_COMPARE, *words], cwd=tmp_path, check=True)
    changes = json.loads((tmp_path / "changes.json").read_text())
    found = [each["measurements"][0]["time"] for each in changes if CONDITIONS in each["name"]]
    assert found == pytest.approx([0.002] * len(slower), abs=1e-6)


def test_github_entry(report):
    one = row(4096, "bf16", "hopper", 200, time_low_us=199, time_high_us=201.5, tuning="stages=3")
    assert json.loads(report([one], "github")) == [
        {
            "name": f"{one['name']} ({CONDITIONS})",
            "unit": "us",
            "value": 200,
            "range": "± 1.5",
            "extra": "tflops: 687.2\nerror: 0.00166\npeak_bytes: 134217728\ntuning: stages=3",
        }
    ]


def test_bencher_counts_nanoseconds_and_leaves_out_an_unknown_interval(report):
    whole = row(1, "bf16", "hopper", 200)
    bare = row(2, "bf16", "hopper", 1.5, time_low_us="", time_high_us="", verified="no")
    assert json.loads(report([whole, bare], "bencher")) == {
        f"{whole['name']} ({CONDITIONS})": {
            "latency": {"value": 200000, "lower_value": 199400, "upper_value": 200600}
        },
        f"{bare['name']} ({CONDITIONS}, unverified)": {"latency": {"value": 1500}},
    }


@pytest.mark.parametrize("format", DASHBOARDS)
def test_names_are_unique_and_depend_on_no_other_row(report, format):
    changes = [{}, {"device": AWKWARD}, {"regime": "sustained"}, {"timer": "events"}]
    changes += [{"cache": "warm"}, {"math": "emulated"}, {"verified": "no"}]
    changes += [{"name": f"{'é' * 400}{digit}{'€' * 300}"} for digit in "12"]
    rows = [row(1, "bf16", "hopper", 10, **each) for each in changes]
    together = times_us(report(rows, format), format)
    assert together == [times_us(report([each], format), format)[0] for each in rows]
    names = [name for name, _ in together]
    assert len(set(names)) == len(rows) and AWKWARD in names[1]
    assert len(names[-1].encode()) <= 1024 and names[-1].endswith(f"€ ({CONDITIONS})")
    assert "\ufffd" not in names[-1]


@pytest.mark.parametrize("format", DASHBOARDS)
def test_failed_rows_are_left_out_and_repeats_give_their_middle_time(report, format):
    repeats = [row(1, "bf16", "hopper", time) for time in (30, 10, 20)]
    failed = [row(m, "bf16", "hopper", 1, status="wrong") for m in (1, 2)]
    assert [time for _, time in times_us(report(failed + repeats, format), format)] == [20]
    assert report(failed, format, check=1) == ""


def test_a_locale_with_decimal_commas_changes_nothing(report, tmp_path):
    if not Path("/usr/share/i18n/locales/de_DE").exists():
        pytest.skip("needs the sources of locales")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de"], check=True)
    german = {"LOCPATH": str(tmp_path), "LC_ALL": "de"}
    assert subprocess.check_output(["/usr/bin/printf", "%.1f", "1"], env=german) == b"1,0"
    for format in ["markdown", *DASHBOARDS]:
        assert report(sweep(), format, env=german) == report(sweep(), format, env={"LC_ALL": "C"})


def test_an_extension_chooses_the_format_unless_several_have_it(steptune, report, tmp_path):
    for name, format in [("a.md", "markdown"), ("a.MARKDOWN", "markdown"), ("a.log", "table")]:
        wanted = report(sweep(), format)
        steptune("report", "rows.csv", "-o", name)
        assert (tmp_path / name).read_text() == wanted
    refusal = steptune("report", "rows.csv", "-o", "a.json", check=2).stderr
    assert "--format gbench|github|bencher" in refusal and not (tmp_path / "a.json").exists()


def test_a_title_sets_apart_the_keys_that_only_some_cases_have(report):
    rows = [row(1, "bf16", "hopper", 10), row(2, "bf16", "hopper", 20)]
    rows[1]["shape"] += " alpha=16"
    assert "layout=nt variant=hopper; in some cases alpha=16)" in report(rows, "table")


def test_countless_shape_keys_get_a_limited_number_of_columns(report):
    rows = [row(m, "bf16", "hopper", 10, shape=f"key{m}=1") for m in range(1, 1001)]
    written = parse(report(rows, "csv"))
    assert sum(name.startswith("key") for name in written[0]) == 256
    assert [each["shape"] for each in written] == [each["shape"] for each in rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "utf-16"])
def test_text_that_grows_or_shrinks_in_decoding_keeps_its_place(steptune, tmp_path, encoding):
    rows = [row(m, "bf16", "hopper", 10, message="\xe9" * 99 + '\n"a", b') for m in (1, 2, 3)]
    (tmp_path / "saved.csv").write_bytes(as_text(rows).encode(encoding))
    written = parse(steptune("report", tmp_path / "saved.csv", "--format", "csv").stdout)
    assert [(each["name"], each["message"]) for each in written] == [
        (each["name"], each["message"]) for each in rows
    ]
