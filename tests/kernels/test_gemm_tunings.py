"""Our GEMMs at tunings other than their defaults, and sizes that only some variant takes."""

import pytest

# Odd tile counts, ragged edges, and more tiles than multiprocessors at the smaller tiles.
RAGGED = ["m=1416", "n=1672", "k=392"]
EVERY_TILE = ["tile_m=128,256", "tile_n=64,128,192,256", "cluster=1,2"]


@pytest.fixture
def rows_of(steptune, read_csv, tmp_path):
    def run(*words):
        steptune("run", "gemm", *words, "--device", "cuda:0", "-o", "out", "--force")
        return read_csv(tmp_path / "out" / "results.csv")

    return run


@pytest.mark.gpu
@pytest.mark.parametrize(
    "recipes",
    [
        ["precision=bf16", "layout=nt,tn"],
        ["precision=fp8", "scaling=row,block"],
    ],
)
def test_every_tile_is_right_or_says_why_it_cannot_be(rows_of, recipes):
    rows = rows_of(*RAGGED, "variant=hopper", *recipes, *EVERY_TILE)
    for row in rows:
        if "tile_m=256 tile_n=256" in row["name"]:
            assert row["status"] == "unsupported"
        elif row["status"] != "ok":
            assert row["precision"] == "fp8"
            assert row["status"] == "unsupported"
            assert "tile_n=192" in row["name"]
    assert len(rows) == 32


@pytest.mark.gpu
def test_a_tile_may_end_inside_a_panel(rows_of):
    rows = rows_of(*RAGGED, "precision=bf16", "layout=nt,tn", "variant=hopper", "tile_n=80,176,224")
    assert [row["status"] for row in rows] == ["ok"] * 6


@pytest.mark.gpu
def test_the_main_kernel_is_right_at_any_split(rows_of):
    shape = ["m=264", "n=392", "k=1160", "precision=bf16,fp8", "scaling=block"]
    rows = rows_of(*shape, "variant=hopper", "tile_n=256", "split_k=2,3,7,8")
    assert [row["status"] for row in rows] == ["ok"] * 8


@pytest.mark.gpu
def test_stages_and_tile_order_change_no_bit(rows_of):
    rows = rows_of(
        *RAGGED,
        "precision=bf16",
        "variant=hopper",
        "tile_n=64",
        "stages=2,5,8",
        "order=rows,columns",
        "band=1,5",
    )
    assert [row["status"] for row in rows] == ["ok"] * 12
    assert len({row["error"] for row in rows}) == 1


@pytest.mark.gpu
def test_odd_sizes_get_a_right_answer_in_every_precision(rows_of):
    rows = rows_of("m=1", "n=50257", "k=100")
    assert {row["precision"] for row in rows if row["status"] == "ok"} == {"bf16", "fp8", "nvfp4"}
    declined = next(row for row in rows if (row["precision"], row["variant"]) == ("bf16", "hopper"))
    assert declined["status"] == "unsupported"
    assert "k=100 is not a multiple of 8" in declined["message"]


@pytest.mark.gpu
@pytest.mark.parametrize("tile", [["tile_m=16", "tile_n=64"], ["tile_m=128", "tile_n=64"]])
def test_the_narrow_kernel_is_right_at_any_size_and_split(rows_of, tile):
    # Several tiles each way, rows of scales that start on odd pairs of bytes, and blocks without k.
    shape = ["m=200", "n=136", "k=1048", "scaling=block"]
    rows = rows_of(*shape, "variant=hopper", *tile, "split_k=1,3,8", "step_bytes=128,256")
    assert [row["status"] for row in rows] == ["ok"] * 18


@pytest.mark.gpu
def test_the_portable_kernel_is_right_at_any_tile_and_split(rows_of):
    shape = ["m=264", "n=392", "k=648", "precision=bf16", "layout=nt,tn"]
    tunings = ["tile_m=16,128", "tile_n=32,256", "step_bytes=64,128", "split_k=1,3"]
    rows = rows_of(*shape, "variant=portable", *tunings)
    assert [row["status"] for row in rows] == ["ok"] * 32
