"""Running sweeps with --dump, and reading and writing .safetensors files."""

import json
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

DTYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4", "F64": "<f8", "I32": "<i4", "I64": "<i8"}


def to_bf16(x):
    """The nearest bf16 values, as f32."""
    bits = np.ascontiguousarray(x, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & np.uint32(0xFFFF0000)).view(np.float32)


def file_bytes(header, data=b""):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def save(path, dtypes="BF16", **tensors):
    """`dtypes` is one for all the tensors, or a dict of those that are not BF16."""
    header, data = {}, b""
    for name, tensor in tensors.items():
        dtype = dtypes if isinstance(dtypes, str) else dtypes.get(name, "BF16")
        stored = to_bf16(tensor).view(np.uint32) >> 16 if dtype == "BF16" else tensor
        raw = stored.astype(DTYPES[dtype]).tobytes()
        offsets = [len(data), len(data) + len(raw)]
        header[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": offsets}
        data += raw
    path.write_bytes(file_bytes(header, data))
    return path.name


def read_header(path):
    """The header without its metadata, and the data."""
    raw = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", raw)[0]
    header = json.loads(raw[8:start])
    assert header.pop("__metadata__")["steptune_dump"] == "1"
    return header, raw[start:]


def load(path):
    """A dump's tensors as f32. They must fill the file without gaps, as the format demands."""
    header, data = read_header(path)
    tensors, position = {}, 0
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        begin, end = entry["data_offsets"]
        assert begin == position
        stored = np.frombuffer(data[begin:end], DTYPES[entry["dtype"]]).reshape(entry["shape"])
        is_bf16 = entry["dtype"] == "BF16"
        tensors[name] = (stored.astype(np.uint32) << 16).view(np.float32) if is_bf16 else stored
        position = end
    assert position == len(data)
    return tensors


@dataclass
class Result:
    row: dict
    dump: Path

    def __getitem__(self, key):
        """A column, or a key of the recipe; "" for a key that does not apply."""
        recipe = dict(pair.split("=") for pair in self.row["recipe"].split())
        return self.row.get(key, recipe.get(key, ""))

    def on(self, key):
        return self[key] == "true"


@pytest.fixture
def sweep(steptune, read_csv, tmp_path):
    """Runs sweeps in one process, and returns the candidates that were supported."""

    def run(device, *sweeps, check=0, seed=0, dump=True):
        out = tmp_path / f"run{len(list(tmp_path.glob('run*')))}"
        config = tmp_path / "sweep.json"
        measure = {"seed": seed, "regime": "burst"}  # or each step is timed for seconds
        config.write_text(json.dumps({"measure": measure, "sweeps": sweeps}))
        steptune("run", config, "--device", device, "-o", out, *["--dump"] * dump, check=check)
        rows = [row for row in read_csv(out / "results.csv") if row["status"] != "unsupported"]
        assert rows
        return [Result(row, out / "dump" / f"{row['id']}.safetensors") for row in rows]

    return run


def distance(got, wanted):
    wanted = wanted.astype(np.float64)
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)
