"""--as, and what the commands say of cards."""

import json
import re

import pytest

SMALL = ["quantize", "rows=64", "cols=64", "precision=fp8"]


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["selftest", "--as", "sm_81"], 2, '--as: .*did you mean "sm_8'),
        (["run", *SMALL, "--as", "cpu"], 2, "--as names a GPU"),
        (["tune", *SMALL, "--as", "a100", "--device", "cpu"], 3, "only a GPU can pose as sm_80"),
        (["compile", *SMALL, "--arch", "sm_89", "--as", "a100"], 2, "lacks the shared memory"),
    ],
)
def test_a_pose_that_cannot_be_is_refused(steptune, tmp_path, words, code, message):
    assert re.search(message, steptune(*words, check=code).stderr)
    assert not list(tmp_path.iterdir())


def test_a_pose_hides_the_cards_own_variants(steptune):
    sweep = ["run", "gemm", "m=64", "n=64", "k=64", "precision=bf16", "--dry-run", "--gpu", "h100"]
    assert "variant=hopper" in steptune(*sweep).stdout
    done = steptune(*sweep, "--as", "sm_80")
    assert "variant=hopper" not in done.stdout
    assert "on NVIDIA H100 80GB HBM3 as sm_80" in done.stderr


def test_each_pose_is_compiled_on_its_own(steptune, nvrtc, tmp_path):
    cache, tables = tmp_path / "cache", set()
    for pose in ([], ["--as", "sm_80"]):
        sweep = ["compile", *SMALL, "scaling=mx", *pose]
        tables.add(steptune(*sweep, env={"STEPTUNE_CACHE": cache}).stdout)
    assert len(tables) == 2, "the software conversion takes other registers"
    assert len(list(cache.iterdir())) == 2


def test_list_says_what_each_card_has(steptune):
    cards = {card["name"]: card for card in json.loads(steptune("list", "--json").stdout)["cards"]}
    assert {
        name: [cards[name][precision] for precision in ("bf16", "fp8", "nvfp4")]
        for name in ("a100", "rtx4090", "b200", "rtxpro6000")
    } == {
        "a100": ["native", "emulated", "emulated"],
        "rtx4090": ["native", "native", "emulated"],
        "b200": ["native", "native", "cuBLASLt"],
        "rtxpro6000": ["native", "native", "native"],
    }


@pytest.mark.gpu
def test_a_posed_run_is_marked_and_gives_no_picks(steptune, read_csv):
    done = steptune("run", *SMALL, "--as", "sm_86", "-o", "out", check=None)
    if " as sm_86" not in done.stdout and done.returncode == 0:
        pytest.skip("the card is an sm_86")
    (row,) = read_csv("out/results.csv")
    assert row["device"].endswith(" as sm_86")
    assert (row["status"], row["math"], row["peak_fraction"]) == ("ok", "emulated", "")
    assert "poses as another" in done.stdout
    assert "without --as" in steptune("pick", "out", check=3).stderr
