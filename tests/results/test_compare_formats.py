"""What `compare` writes: the table, Markdown, JSON and JUnit."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from comparing import FORMATS, STEADY, failed, timed


def test_the_table(compare):
    base = [timed(100), timed(20, m=2, math="emulated"), timed(5, m=3)]
    new = [timed(110), timed(20.1, m=2, math="emulated", peak_bytes=1500), failed("wrong", 3)]
    lines = compare(base, new, check=1).stdout.replace(" n=4096 k=4096 precision=bf16", "")
    assert [" ".join(line.split()) for line in lines.splitlines()[:10]] == [
        "failed: 1 broken, 1 slower",
        "BASE is base.csv",
        "NEW is new.csv",
        "",
        "verdict base us new us change 95% interval memory candidate",
        "broken 5.00 gemm m=3 variant=hopper (now wrong: the reason)",
        "slower 100.0 110.0 +10.0% +9.5 to +10.5 gemm m=1 variant=hopper",
        "same 20.00* 20.10* +0.5% +0.1 to +0.9 larger +50.0% gemm m=2 variant=hopper",
        "",
        "* emulated on units of another type: the time says nothing of native speed",
    ]


def test_junit_has_a_test_for_each_candidate(compare):
    def suite(*runs, check):
        (found,) = ElementTree.fromstring(compare(*runs, "--format", "junit", check=check).stdout)
        tags = [case[0].tag for case in found.iter("testcase")]
        counts = [len(tags), *map(tags.count, ["failure", "error", "skipped"])]
        assert [int(found.get(key)) for key in ("tests", "failures", "errors", "skipped")] == counts
        return found, counts

    base = [*STEADY, timed(100, math="emulated"), timed(100, 0.1, m=2)]
    new = [*STEADY, timed(110, math="emulated"), timed(101, 0.1, m=2)]
    found, counts = suite(base, new, check=1)
    assert counts == [4, 1, 0, 1]
    assert found.find("testcase/failure").get("message") == (
        "slower +10.0%; BASE 100 us (emulated); NEW 110 us (emulated)"
    )
    assert suite([timed(1)], [timed(1, device="cpu")], check=3)[1] == [2, 0, 1, 1]


AWKWARD = "a|b <script>x</script> ]]> *c* `d` [e](f) &amp; \"g\" 'h' é \\ =1+1"


def test_users_text_stays_text(compare, judge):
    runs = (
        [timed(1, name=AWKWARD)],
        [{**failed("wrong", message=f"{AWKWARD}\nmore"), "name": AWKWARD}],
    )
    note = f"now wrong: {AWKWARD}"
    (found,) = judge(*runs)["rows"]
    assert (found["name"], found["note"]) == (AWKWARD, f"{note}\nmore")
    case = ElementTree.fromstring(compare(*runs, "--format", "junit", check=1).stdout)[0][0]
    assert case.get("name") == AWKWARD and case[0].get("message").endswith(f"{note}\nmore")

    if not shutil.which("cmark-gfm"):
        pytest.skip("needs cmark-gfm")
    markdown = compare(*runs, "--format", "markdown", check=1).stdout
    command = ["cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink"]
    html = subprocess.run(command, input=markdown, capture_output=True, text=True, check=True)
    cells = list(ElementTree.fromstring(f"<body>{html.stdout}</body>").iter("td"))
    assert [cell.text for cell in cells] == ["broken", "1.00", f"{AWKWARD} ({note}...)"]


def test_markdown_fits_in_a_comment(compare):
    base = [timed(100, m=m) for m in range(2000)]
    new = [failed("wrong", m, "<*>" * 500) if m % 2 else timed(101, m=m) for m in range(2000)]
    text = compare(base, new, "--format", "markdown", check=1).stdout
    assert len(text) < 65536 and "1000 broken, 1000 same" in text
    assert text.index("| broken |") < text.index("<details>") < text.index("| same |")


@pytest.mark.parametrize(
    ("name", "format"), zip(["a.log", "a.md", "a.json", "b/a.XML"], FORMATS, strict=True)
)
def test_a_failing_gate_still_writes_its_file(compare, tmp_path, name, format):
    runs = [timed(100)], [timed(110)]
    done = compare(*runs, "-o", name, check=1)
    assert not done.stdout and "1 slower" in done.stderr
    assert (tmp_path / name).read_text() == compare(*runs, "--format", format, check=1).stdout


def test_an_output_that_cannot_be_written_is_no_verdict(compare):
    assert "No space left" in compare([timed(1)], [timed(2)], "-o", "/dev/full", check=3).stderr


@pytest.mark.parametrize("name", ["out.html", "out.csv"])
def test_a_table_is_not_passed_off_as_another_format(compare, tmp_path, name):
    result = compare([timed(100)], [timed(100)], "-o", tmp_path / name, check=2)
    assert "report writes" in result.stderr
    assert not (tmp_path / name).exists()


def test_the_table_leaves_out_only_what_is_the_same_and_well(compare):
    base = [timed(100, m=m) for m in range(1, 31)]
    new = [timed(100 + m / 100, m=m) for m in range(1, 30)] + [timed(100, m=30, peak_bytes=2**30)]
    wrong = [failed("wrong", m=31)]
    table = compare(base + wrong, new + wrong).stdout
    listed = [int(m) for m in re.findall(r"gemm m=(\d+)", table)]
    assert listed == [30, *range(29, 19, -1), 31]
    assert "and 19 more the same" in table
