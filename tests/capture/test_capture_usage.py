"""What capture.py refuses before it needs PyTorch."""

import capture
import pytest
from capturelib.files import read_text


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("--ops norm,atention", "'atention' is not one of norm, attention"),
        ("--ops ffn_fusion", "--ffn-layers captures for it"),
        ("--layers 1-3", "not a list of layers"),
        ("--ffn-layers 5-2", "not a run of 1 to 64 layers"),
        ("--ffn-layers 0-99999999999999999999", "not a run of 1 to 64 layers"),
        ("--seq 1", "--seq 2 or more"),
        ("--device gpu", "auto, cpu or cuda:N"),
    ],
)
def test_bad_options_are_named(words, reason, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        capture.main(["model", "-o", str(tmp_path), *words.split()])
    assert reason in capsys.readouterr().err


def test_an_earlier_capture_is_kept(tmp_path, capsys):
    (tmp_path / "sweep.yaml").write_text("mine")
    assert capture.main(["model", "-o", str(tmp_path)]) == 2
    assert "--force" in capsys.readouterr().err
    assert (tmp_path / "sweep.yaml").read_text() == "mine"


@pytest.mark.parametrize(("raw", "reason"), [(None, "No such file"), (b"caf\xe9", "in UTF-8")])
def test_a_text_that_cannot_be_read_is_named(raw, reason, tmp_path, capsys):
    if raw:
        (tmp_path / "text").write_bytes(raw)
    assert capture.main(["model", "-o", str(tmp_path), "--text", str(tmp_path / "text")]) == 2
    assert reason in capsys.readouterr().err


def test_a_text_from_windows_is_the_same_text(tmp_path):
    (tmp_path / "text").write_bytes("café\r\nnoir".encode("utf-8-sig"))
    assert read_text(tmp_path / "text") == "café\nnoir"
