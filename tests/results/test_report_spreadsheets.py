"""A results.csv that has been through other hands is read rightly, or refused with the cause."""

import csv
import random

import pytest
from sheets import COLUMNS, as_text, parse, row, sweep

ALL_COLUMNS = [*COLUMNS, "format_version"]


@pytest.fixture
def read(steptune, tmp_path):
    def run(contents, check=0):
        data = contents.encode() if isinstance(contents, str) else contents
        (tmp_path / "sheet.csv").write_bytes(data)
        done = steptune("report", "sheet.csv", "--format", "csv", check=check)
        return done.stderr if check else parse(done.stdout)

    return run


def respelled(spell):
    return [
        {
            name: spell(cell) if isinstance(cell, int | float) else cell
            for name, cell in each.items()
        }
        for each in sweep()
    ]


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


CLEAN = as_text(sweep())
HEADER, BODY = CLEAN.split("\r\n", 1)
FORMS = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "line feeds": CLEAN.replace("\r\n", "\n"),
    "carriage returns": CLEAN.replace("\r\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "UTF-16 with tabs": as_text(sweep(), delimiter="\t").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "all quoted": as_text(sweep(), quoting=csv.QUOTE_ALL),
    "semicolons": as_text(sweep(), delimiter=";"),
    "decimal commas": as_text(respelled(lambda x: str(x).replace(".", ",")), delimiter=";"),
    "grouped by points": as_text(respelled(german), delimiter=";"),
    "grouped by commas": as_text(respelled(lambda x: f"{x:,}")),
    "grouped by spaces": as_text(respelled(lambda x: f"{x:,}".replace(",", "\u202f"))),
    "scientific": as_text(respelled(lambda x: f"{x:.10E}")),
    "percent": CLEAN.replace("0.815", "81.5%"),
    "reversed columns": as_text(sweep(), ALL_COLUMNS[::-1]),
    "extra columns": as_text([{"note": "a, b", **each, "": ""} for each in sweep()]),
    "no version": as_text(sweep(), COLUMNS),
    "empty rows": f"\r\n{HEADER}\r\n,,,\r\n{BODY}\r\n,,\r\n",
    "a title": f'sep=,\r\nMy "best, run; name\r\n,,\r\n{CLEAN}',
    "retyped words": f"{HEADER.upper().replace('_', ' ')}\r\n{BODY.replace(',ok,', ', OK ,')}",
    "joined files": as_text(sweep()[:3]) + as_text(sweep()[3:], ALL_COLUMNS[::-1]),
    "ids as numbers": as_text([{**each, "id": "1.23457E+11"} for each in sweep()]),
}


def test_the_clean_file_gives_its_own_values(read):
    rows = read(CLEAN)
    assert [float(each["time_us"]) for each in rows] == [each["time_us"] for each in sweep()]
    assert [rows[0][name] for name in ("check", "peak_bytes", "m")] == [
        "1.5e-05",
        "134217728",
        "4096",
    ]
    assert read(as_text(rows)) == rows


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_reads_as_the_clean_one(read, form):
    assert read(FORMS[form]) == read(CLEAN)


ONLY_TIME = [name for name in COLUMNS[:18] if name != "id"] + ["verified"]
REFUSALS = {
    "the file is empty": "",
    "found no header": "a,b\n1,2\n",
    "save the sheet as CSV": b"PK\x03\x04\x14\x00",
    "lacks columns that a results.csv has: math": CLEAN.replace(",math,", ",maths,"),
    "two columns are named error": CLEAN.replace(",check,", ",error,"),
    'sheet.csv:2: time_us is "16. Jan"': CLEAN.replace("160.125", "16. Jan"),
    "mixes decimal points and decimal commas": CLEAN.replace("200.25,", '"200,25",'),
    "a fraction or thousands": as_text([row(1, "bf16", "a", 1.234)], ONLY_TIME, delimiter=";"),
    "but this line has 36": CLEAN.replace("160.125", "160,125"),
    'unknown status "fine"': CLEAN.replace(",ok,", ",fine,"),
    'unknown math ""': CLEAN.replace("emulated", ""),
    "needs a time_us": CLEAN.replace("160.125", ""),
    "remove any totals": CLEAN + "Total" + "," * 34 + "\r\n",
    "format version 2 is newer": as_text([{**each, "format_version": 2} for each in sweep()]),
    "may be cut off within energy_j": as_text(sweep(), COLUMNS).rstrip(),
    "a quoted cell never ends": CLEAN + 'x,"gemm',
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_the_cause(read, cause):
    assert cause in read(REFUSALS[cause], check=2)


def test_a_cut_anywhere_within_a_line_is_named(read):
    text = as_text(read(CLEAN))
    inside = [at for at in range(1, len(text)) if not set(text[at - 1 : at + 1]) & set("\r\n")]
    for at in [*random.Random(1).sample(inside, 150), *inside[-12:]]:
        assert "cut off" in read(text[:at], check=2), at


def test_a_header_alone_is_nothing_measured(read):
    assert "no rows" in read(HEADER + "\r\n", check=1)


@pytest.mark.parametrize("text", ["=1+1", "+x", "-x", "@SUM(A1)", '=HYPERLINK("a";"b")\nmore'])
def test_formulas_are_defused_once(read, text):
    rows = read(as_text([row(1, "bf16", "hopper", 1.5, message=text, cosine=-0.5)]))
    assert (rows[0]["message"], rows[0]["cosine"]) == ("'" + text, "-0.5")
    assert read(as_text(rows)) == rows


@pytest.mark.parametrize("key", ["cache", "Time-us", "format_version"])
def test_a_shape_key_never_repeats_a_column(read, key):
    rows = read(as_text([row(1, "bf16", "hopper", 1.5, shape=f"m=1 {key}=7")]))
    assert (rows[0]["shape"], rows[0]["m"], rows[0]["cache"]) == (f"m=1 {key}=7", "1", "cold")
    assert read(as_text(rows)) == rows


def test_both_infinities_read_back(read):
    rows = read(as_text([row(1, "bf16", "hopper", 1.5, error="1e999", cosine="-1e999")]))
    assert (rows[0]["error"], rows[0]["cosine"]) == ("inf", "-inf")
    assert read(as_text(rows)) == rows
