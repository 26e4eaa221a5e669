"""What an op may ask of the harness and the library, with attention as the example."""

import ctypes
import json
import struct

import pytest
from dumps import file_bytes

SHAPE = "batch=2 seq=6 heads=4 kv_heads=2 head_dim=8 precision=bf16".split()
ATTENTION = ["run", "attention", *SHAPE, "--device", "cpu"]


def read_dump(folder):
    (path,) = (folder / "dump").iterdir()
    raw = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", raw)[0]
    return json.loads(raw[8:start]), raw[start:]


def contents(dump, name):
    header, data = dump
    return data[slice(*header[name]["data_offsets"])]


def test_files_have_the_ops_dimensions_and_never_give_a_dictated_input(steptune, tmp_path):
    steptune(*ATTENTION, "packed=2+4", "--dump", "-o", "first")
    first = header, data = read_dump(tmp_path / "first")
    assert [header[name]["shape"] for name in ("q", "dk", "lse", "cu_seqlens")] == [
        [2, 6, 4, 8],
        [2, 6, 2, 8],
        [2, 4, 6],
        [5],
    ]
    assert header["cu_seqlens"]["dtype"] == "I32"
    assert struct.unpack("<5i", contents(first, "cu_seqlens")) == (0, 2, 6, 8, 12)

    header["k"]["shape"] = [12, 16]
    (tmp_path / "in.safetensors").write_bytes(file_bytes(header, data))
    steptune(*ATTENTION, "packed=6", "data=in.safetensors", "seed=1", "--dump", "-o", "second")
    second = read_dump(tmp_path / "second")
    assert [contents(second, name) for name in "qk"] == [contents(first, name) for name in "qk"]
    assert struct.unpack("<3i", contents(second, "cu_seqlens")) == (0, 6, 12)

    header["q"]["shape"] = [2, 4, 6, 8]
    (tmp_path / "in.safetensors").write_bytes(file_bytes(header, data))
    refusal = steptune(*ATTENTION, "data=in.safetensors", check=2).stderr
    assert "needs [2, 6, 4, 8] or [12, 32]" in refusal


def test_one_contradiction_stops_the_whole_sweep(steptune, tmp_path):
    (tmp_path / "c.yaml").write_text(
        "sweeps:\n"
        "  - {op: gemm, m: 8, n: 8, k: 8}\n"
        "  - {op: attention, seq: 8, head_dim: 8, heads: [4, 6], kv_heads: 4}\n"
    )
    refusal = steptune("run", "c.yaml", "--device", "cpu", "-o", "out", check=2).stderr
    assert "c.yaml:3: attention seq=8 heads=6 " in refusal
    assert "heads=6 is not a multiple of kv_heads=4" in refusal
    assert not (tmp_path / "out").exists()
    assert "write packed=2+4" in steptune(*ATTENTION, "packed=[2, 4]", check=2).stderr


def test_an_alias_is_listed_and_never_in_a_name(steptune):
    names = steptune(*ATTENTION, "dkdv_scratch_bf16=true,false", "--dry-run").stdout.splitlines()
    assert [name.split()[-2] for name in names] == ["dkdv_scratch=bf16", "dkdv_scratch=fp32"]
    assert "dkdv_scratch_bf16=true is bf16" in steptune("list", "attention").stdout


def test_a_caveat_is_the_message_of_an_ok_row(steptune, read_csv):
    keys = "seq=2 seq_kv=16400 heads=1 head_dim=16 causal=false precision=bf16,nvfp4 verify=false"
    done = steptune("run", "attention", *keys.split(), "--device", "cpu", "-o", "out")
    plain, warned = read_csv("out/results.csv")
    assert (plain["message"], warned["status"]) == ("", "ok")
    assert "underflow" in warned["message"]
    assert warned["message"] in done.stderr
    assert plain["packed"] == ""
    assert "packed" not in done.stdout


class Buffer(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("kind_and_element", ctypes.c_int * 2),
        ("rows_cols_and_bytes", ctypes.c_int64 * 3),
        ("phases", ctypes.c_uint),
        ("rank", ctypes.c_int),
        ("dimensions", ctypes.c_int64 * 4),
        ("contents", ctypes.POINTER(ctypes.c_int32)),
    )


def test_the_library_validates_and_gives_dictated_contents(build):
    if not (build / "kernels" / "libsteptune.so").exists():
        pytest.skip("this copy of the build folder has no libsteptune.so")
    library = ctypes.CDLL(str(build / "kernels" / "libsteptune.so"))
    library.steptune_plan_buffer.restype = ctypes.POINTER(Buffer)
    library.steptune_error.restype = ctypes.c_char_p
    device, plan = ctypes.c_void_p(), ctypes.c_void_p()
    assert library.steptune_open(b"cpu", ctypes.byref(device)) == 0

    def create(packed):
        text = " ".join(["attention", *SHAPE, f"packed={packed}"]).encode()
        return library.steptune_plan_create(device, text, ctypes.c_uint64(0), ctypes.byref(plan))

    def buffer(name):
        return library.steptune_plan_buffer(plan, library.steptune_plan_find_buffer(plan, name))[0]

    assert create("2+3") == 1
    assert b"adds up to 5" in library.steptune_error()
    assert create("2+4") == 0
    q, starts = buffer(b"q"), buffer(b"cu_seqlens")
    assert (q.dimensions[: q.rank], bool(q.contents)) == ([2, 6, 4, 8], False)
    assert (starts.kind_and_element[1], starts.contents[:5]) == (6, [0, 2, 6, 8, 12])
    library.steptune_plan_destroy(plan)
    library.steptune_close(device)
