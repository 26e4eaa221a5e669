"""What `report` shows, from results whose right answers are known."""

import pytest
from sheets import as_text, parse, row, sweep
from watching import on_a_terminal


@pytest.fixture
def report(steptune, tmp_path):
    def run(rows, *options, check=0):
        (tmp_path / "in.csv").write_text(as_text(rows), encoding="utf-8")
        return steptune("report", "in.csv", *options, check=check)

    return run


def lines(done):
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def test_a_case_shows_the_best_of_each_precision(report):
    done = report(sweep())
    assert lines(done)[:6] == [
        "Imaginary GPU (regime=burst timer=cupti cache=cold)",
        "",
        "gemm fwd, by m (n=4096 k=4096 layout=nt)",
        "case bf16 us error variant fp8 us speed error variant recipe nvfp4 us speed error variant",
        "4096 160.1 1.7e-3 hopper 100.0 1.60x 3.7e-2 hopper default 320.2* 0.50x 1.3e-1 hopper",
        "32768 1250.4 1.7e-3 cublaslt 1000.3 1.25x 3.7e-2 hopper",
    ]
    assert lines(done)[-1].startswith("* emulated")
    assert done.stderr == ""


@pytest.mark.parametrize(("m", "first"), [(64, "default"), (32, "32")])
def test_a_cases_flags_are_spelt_out_where_they_are_set(report, m, first):
    plain, flagged = row(m, "bf16", "hopper", 20.0), row(64, "bf16", "hopper", 10.0)
    plain["shape"] += " bias=true frozen=false rank=0"
    flagged["shape"] += " bias=false frozen=true rank=16"
    named = "bias=false frozen=true rank=16"
    flagged["name"] = flagged["name"].replace("precision", f"{named} precision")
    shown = lines(report([plain, flagged]))
    assert shown[4].startswith(f"{first} 20.0")
    assert shown[5].removeprefix("64 ").startswith(f"{named} 10.0")


def test_the_best_names_its_recipe_where_recipes_were_swept(report):
    rows = [row(64, "fp8", "hopper", 20.0), row(64, "fp8", "hopper", 10.0, scaling="row")]
    assert lines(report(rows))[4].endswith(" scaling=row")
    assert "recipe" not in report(rows[1:]).stdout


def test_variants_are_held_against_the_fastest(report):
    shown = lines(report(sweep()))
    assert "4096 bf16 hopper 160.1 858 1.000" in shown
    assert "cublaslt 200.2 686 1.251 +- 0.005" in shown
    assert "bf16 hopper 2 1.200" in shown  # the root of 1 * 1.44
    assert "cublaslt 2 1.118" in shown  # of 1.25 * 1


def test_swept_tunings_are_told_apart_and_bandwidth_stands_in_for_flops(report):
    rows = [row(64, "bf16", "hopper", 10.0 * stages, tflops="", gbps=900) for stages in (2, 3)]
    for stages, each in zip((2, 3), rows, strict=True):
        each["name"] += f" stages={stages}"
    shown = lines(report(rows))
    assert "precision variant time us GB/s time / fastest" in shown
    assert "hopper stages=3 30.0 900 1.500 +- 0.006" in shown


def test_recipes_are_changes_from_the_default_one(report):
    shown = lines(report(sweep()))
    at = shown.index("4096 fp8 scaling=tensor 100.0 128.0 MiB 3.7e-2")
    assert shown[at + 1] == "scaling=block 110.0 +10.0% 192.0 MiB +50.0% 3.0e-2 -20.0%"


def test_the_widest_usual_table_fits_120_columns(report):
    rows = [
        row(m, precision, "cublaslt", time_us, shape=f"m={m} n={n} k={k} layout={layout}")
        for m, n, k, layout, time_us in [
            (4096, 4096, 4096, "nn", 90),
            (8192, 24576, 8192, "nt", 4e3),
        ]
        for precision in ("bf16", "fp8", "nvfp4")
    ]
    done = report(rows)
    assert "8192x24576x8192 nt" in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 120


@pytest.mark.parametrize(("columns", "grids"), [(120, 1), (80, 2), (52, 3)])
def test_precisions_that_a_terminal_has_no_room_for_go_below(build, tmp_path, columns, grids):
    (tmp_path / "in.csv").write_text(as_text(sweep()))
    shown = on_a_terminal([build / "steptune", "report", tmp_path / "in.csv"], columns, "stdout")
    text = shown.split("layout=nt)")[1].split("case   precision")[0]
    assert max(map(len, text.splitlines())) <= columns
    assert text.count("case") == grids
    assert [text.count(cell) for cell in ("160.1", "1.60x", "320.2*", "1.25x")] == [1] * 4


def test_a_lone_variant_gives_its_columns_to_the_rates(report):
    shown = lines(report([each for each in sweep() if each["variant"] == "hopper"]))
    assert shown[2] == "gemm fwd, by m (n=4096 k=4096 layout=nt variant=hopper)"
    assert shown[3].startswith("case bf16 us TFLOP/s error fp8 us speed TFLOP/s error")
    assert shown[4].startswith("4096 160.1 858 1.7e-3 100.0 1.60x 1374 3.7e-2")
    assert "scaling=block 110.0 +10.0% 1249 192.0 MiB +50.0% 3.0e-2 -20.0%" in shown
    assert "TFLOP/s" not in report([row(1, "bf16", "reference", 9.0, device="cpu")]).stdout


def test_a_flag_is_labelled_unless_it_is_off_by_default(report):
    def labels(default, other):
        rows = [row(1, "nvfp4", "hopper", 9.0, recipe=f"hadamard={on}") for on in (default, other)]
        rows[1]["name"] = rows[1]["name"].replace(" variant", f" hadamard={other} variant")
        return [line.split(" 9.0")[0].split()[-1] for line in lines(report(rows))[7:9]]

    assert labels("false", "true") == ["default", "hadamard=true"]
    assert labels("true", "false") == ["hadamard=true", "hadamard=false"]


def test_every_emulated_time_is_marked(report):
    rows = [
        row(m, "nvfp4", variant, time_us, recipe=f"hadamard={hadamard}")
        for m in (1, 2)
        for hadamard in ("true", "false")
        for variant, time_us in [("hopper", 777.0), ("cublaslt", 888.0)]
    ]
    shown = report(rows).stdout
    assert shown.count("777.0*") == shown.count("777.0") == 10
    assert shown.count("888.0*") == shown.count("888.0") == 4


def test_unverified_times_are_marked(report):
    shown = report([row(1, "bf16", "hopper", 50.0, verified="no", error="")]).stdout
    assert "50.0?" in shown
    assert "? not verified" in shown


def test_a_failed_row_never_wins_and_is_explained(report):
    failed = {"status": "wrong", "message": "c differs in one tile"}
    rows = [
        row(1, "bf16", "hopper", 1.0, **failed),
        row(1, "bf16", "cublaslt", 50.0),
        row(1, "fp8", "hopper", 2.0, **failed),
    ]
    done = report(rows)
    assert "50.0 1.7e-3 cublaslt wrong" in lines(done)
    assert "wrong: c differs in one tile" in done.stderr
    assert rows[2]["name"] in done.stderr
    speedups = [each["speedup_vs_bf16"] for each in parse(report(rows, "--format=csv").stdout)]
    assert speedups == ["", "1", ""]


@pytest.mark.parametrize(
    "other", [{"regime": "sustained"}, {"device": "B"}, {"cache": "warm"}, {"data": "outliers"}]
)
def test_no_speedup_across_conditions(report, other):
    rows = [row(1, "bf16", "hopper", 100.0), row(1, "fp8", "hopper", 50.0, **other)]
    assert parse(report(rows, "--format", "csv").stdout)[1]["speedup_vs_bf16"] == ""
    assert "2.00x" not in report(rows).stdout


def test_several_results_are_compared_with_each_other(steptune, tmp_path):
    (tmp_path / "a.csv").write_text(as_text([row(1, "bf16", "hopper", 100.0)]))
    (tmp_path / "b.csv").write_text(as_text([row(1, "fp8", "hopper", 50.0)]))
    assert "2.00x" in steptune("report", "a.csv", "b.csv").stdout
    assert "already there" in steptune("report", "a.csv", "a.csv").stderr


def test_output_goes_to_a_file_but_never_over_the_input(report, tmp_path):
    assert report(sweep(), "-o", "table.txt").stdout == ""
    assert (tmp_path / "table.txt").read_text() == report(sweep()).stdout
    assert "overwrite" in report(sweep(), "-o", "./in.csv", check=2).stderr
    assert "folder" in report(sweep(), "-o", ".", check=2).stderr
    assert 'did you mean "table"' in report(sweep(), "--format", "tabel", check=2).stderr


def test_a_csv_file_gets_csv_unless_told_otherwise_and_its_folder_is_made(report, tmp_path):
    report(sweep(), "-o", "new/folder/all.CSV")
    assert len(parse((tmp_path / "new/folder/all.CSV").read_text())) == len(sweep())
    report(sweep(), "-o", "table.csv", "--format", "table")
    assert (tmp_path / "table.csv").read_text() == report(sweep()).stdout
    assert "folder" in report(sweep(), "-o", "absent/", check=2).stderr


def test_a_link_is_written_through(report, tmp_path):
    (tmp_path / "link").symlink_to("target")
    report(sweep(), "-o", "link")
    assert (tmp_path / "link").is_symlink()
    assert "gemm" in (tmp_path / "target").read_text()


def test_an_ops_own_figures_are_shown_once_a_case_and_kept(report):
    short, long = "size=1,2 gap=0.5,0.25/1e-05", "size=3,4 gap=7,6,5,4/3,2,1/2,3/4"
    rows = [
        row(4096, "bf16", "hopper", 160.0, figures=short),
        row(4096, "fp8", "hopper", 100.0, figures=short),
        row(8192, "bf16", "hopper", 320.0, figures=long),
        row(16384, "bf16", "hopper", 640.0, figures=""),
    ]
    assert lines(report(rows))[-3:] == [
        "case size gap",
        "4096 1,2 0.5,0.25/1e-05",
        "8192 3,4 10 values, 1 to 7",
    ]
    written = parse(report(rows, "--format", "csv").stdout)
    assert [each["figures"] for each in written] == [short, short, long, ""]


def test_a_recipe_off_its_default_is_named_even_without_a_rival(report):
    alone = row(4096, "fp8", "hopper", 100.0, scaling="block")
    assert "layout=nt scaling=block variant=hopper)" in lines(report([alone]))[2]
    shown = lines(report([alone, row(8192, "fp8", "hopper", 200.0)]))
    assert "scaling" not in shown[2] + shown[5] and shown[4].endswith("scaling=block")


def test_a_whole_value_of_a_real_key_is_not_shown_as_a_size(report):
    shapes = {4096: "m=4096 share=0.5", 8192: "m=8192 share=1"}
    rows = [row(m, "bf16", "hopper", 100.0, shape=shape) for m, shape in shapes.items()]
    assert [line.split()[:2] for line in lines(report(rows))[4:]] == [
        ["4096", "0.5"],
        ["8192", "1"],
    ]
