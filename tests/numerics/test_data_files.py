"""Input data: what is drawn, what is read from a file, and what is refused."""

import os
import struct

import numpy as np
import pytest
from dumps import file_bytes, load, read_header, save, to_bf16

LINEAR = {"op": "linear", "tokens": 6, "in_features": 10, "out_features": 4, "precision": "bf16"}


def test_drawn_data_depends_on_the_case_and_the_seed_alone(sweep):
    linear = {"op": "linear", "tokens": 200, "in_features": 400, "out_features": 300}
    first, *others = (load(result.dump) for result in sweep("cpu", linear))
    (reseeded,) = (load(r.dump) for r in sweep("cpu", linear | {"precision": "bf16"}, seed=1))
    for name, size in {"x": 1, "w": 1 / 20, "b": 1, "dy": 1}.items():
        assert first[name].std() == pytest.approx(size, rel=0.15 if name == "b" else 0.02)
        assert [np.array_equal(first[name], other[name]) for other in others] == [True, True]
        assert not np.array_equal(first[name], reseeded[name])
    assert not np.array_equal(first["x"][0, :300], first["dy"][0])


def test_every_dtype_is_read_and_other_inputs_are_drawn(sweep, tmp_path):
    x = np.random.default_rng(4).standard_normal((2, 3, 10)).astype(np.float16)
    x[0, 0, :3] = [6e-8, -65504, -0.0]
    dtypes = ["BF16", "F16", "F32", "F64"]
    files = [save(tmp_path / f"{t}.safetensors", t, unrelated=x[0], x=x) for t in dtypes]
    drawn, *read = sweep("cpu", LINEAR | {"data": ["normal", *files]})
    assert len(read) == len(dtypes)
    for result in read:
        tensors = load(result.dump)
        assert tensors["x"].tobytes() == to_bf16(x).tobytes()
        assert np.array_equal(tensors["w"], load(drawn.dump)["w"])


def test_a_dump_serves_as_data(sweep):
    accumulating = LINEAR | {"accumulate": True}
    (first,) = sweep("cpu", accumulating, seed=1)
    (second,) = sweep("cpu", accumulating | {"data": str(first.dump)}, seed=2)
    assert read_header(first.dump) == read_header(second.dump)
    assert {n: (e["dtype"], e["shape"]) for n, e in read_header(first.dump)[0].items()} == {
        "x": ("BF16", [6, 10]),
        "w": ("BF16", [4, 10]),
        "b": ("BF16", [4]),
        "y": ("BF16", [6, 4]),
        "dy": ("BF16", [6, 4]),
        "dx": ("BF16", [6, 10]),
        "db": ("BF16", [4]),
        "dw": ("F32", [4, 10]),
        "dw_before": ("F32", [4, 10]),
    }
    assert list(first.dump.parent.iterdir()) == [first.dump]


def entry(**changes):
    described = {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]} | changes
    return file_bytes({"x": described}, bytes(24))


def of_version(version):
    return file_bytes({"__metadata__": {"steptune_dump": version}})


BAD_FILES = {
    "empty": (b"", "cut short"),
    "text": (b"version https://git-lfs", "not a .safetensors file"),
    "short header": (struct.pack("<Q", 100) + b"{}", "cut short"),
    "not JSON": (struct.pack("<Q", 4) + b"{\xff\x00}", "not a .safetensors file"),
    "a list": (file_bytes([]), "not an object"),
    "other names": (file_bytes({"input": {}}), "none of the inputs of quantize (x)"),
    "no description": (file_bytes({"x": 3}), "dtype is missing"),
    "integers": (entry(dtype="I32"), "dtype is I32"),
    "transposed": (entry(shape=[3, 2]), "shape is [3, 2], and this case needs [2, 3]"),
    "flat": (entry(shape=[6]), "shape is [6]"),
    "negative sizes": (entry(shape=[-1, -2, 3]), "shape is"),
    "overflowing sizes": (entry(shape=[2**62, 2**62, 3]), "shape is"),
    "too few bytes": (entry(data_offsets=[0, 20]), "data_offsets"),
    "negative offset": (entry(data_offsets=[-8, 16]), "data_offsets"),
    "far offset": (entry(data_offsets=[2**63 - 25, 2**63 - 1]), "cut short"),
    "a newer dump": (of_version("2"), "dump version 2 is newer than version 1"),
    "a word for a version": (of_version("1b"), "steptune_dump is no version"),
    "a number for a version": (of_version(2), "steptune_dump is no version"),
    "short data": (entry()[:-1], "cut short"),
}


def refusal(steptune, tmp_path):
    done = steptune("run", "quantize", "rows=2", "cols=3", "data=bad.safetensors", check=2)
    assert "bad.safetensors" in done.stderr
    assert not (tmp_path / "results").exists()
    return done.stderr


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_refused_before_measuring(steptune, tmp_path, kind):
    contents, words = BAD_FILES[kind]
    (tmp_path / "bad.safetensors").write_bytes(contents)
    assert words in refusal(steptune, tmp_path)


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_only_a_regular_file_will_do(steptune, tmp_path, make):
    make(tmp_path / "bad.safetensors")
    assert "file" in refusal(steptune, tmp_path)


STEP = {"op": "step", "model": "tiny", "batch": 1, "seq": 9, "lora_rank": 4, "precision": "bf16"}


def test_a_steps_dump_has_its_operands_and_its_weights(sweep):
    (result,) = sweep("cpu", STEP)
    tensors = load(result.dump)
    assert tensors["tokens"].dtype == np.int32
    assert tensors["labels"].tolist() == [*tensors["tokens"][1:], -100]
    assert tensors["layer0.qkv.w"].std() > 0
    for flat, mark in {"parameters": ".lora_", "gradients": ".dlora_"}.items():
        windows = [tensor.ravel() for name, tensor in tensors.items() if mark in name]
        held = np.sort(np.concatenate(windows))
        assert np.array_equal(held[held != 0], np.sort(tensors[flat][tensors[flat] != 0]))
        assert held.any()


@pytest.mark.parametrize("data", ["x.safetensors", "outliers"])
def test_an_op_that_draws_no_inputs_takes_no_data(steptune, tmp_path, data):
    save(tmp_path / "x.safetensors", tokens=np.ones((1, 9), np.float32))
    keys = ["model=tiny", "batch=1", "seq=9", f"data={data}"]
    done = steptune("run", "step", *keys, "--device", "cpu", check=2)
    assert "step takes no data file" in done.stderr
