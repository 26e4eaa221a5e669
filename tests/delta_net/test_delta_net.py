"""delta_net against a NumPy model in f64, and its gradients against that model's differences."""

from itertools import pairwise

import numpy as np
import pytest
from delta_model import delta_sample
from dumps import distance, load, save

WEIGHTS = ("conv", "a_log", "dt_bias", "gamma")
# Where q.k is near zero, the norm of o magnifies their rounding as far as eps lets it.
SMALL = {
    "op": "delta_net",
    "seq": 150,
    "key_heads": 2,
    "value_heads": 4,
    "head_dim": 16,
    "eps": 0.01,
}


def model(result, tensors):
    x = tensors["x"].reshape(-1, tensors["x"].shape[-1])
    starts = tensors.get("cu_seqlens", np.arange(0, len(x) + 1, int(result["seq"])))
    keys = int(result["key_heads"]), int(result["value_heads"]), float(result["eps"])
    samples = [sample for sample in np.split(x, starts[1:-1].astype(int)) if len(sample)]
    return np.concatenate([delta_sample(sample, tensors, *keys) for sample in samples])


def directions(result, tensors):
    """Each weight whole, and each of x's six kinds of column by itself."""
    size, key_heads, value_heads = (
        int(result[k]) for k in ("head_dim", "key_heads", "value_heads")
    )
    ends = np.cumsum([0, *[key_heads * size] * 2, *[value_heads * size] * 2, *[value_heads] * 2])
    columns = np.arange(ends[-1])
    yield from ((name, 1) for name in WEIGHTS if f"d{name}" in tensors)
    yield from (("x", (a <= columns) & (columns < b)) for a, b in pairwise(ends))


def assert_matches_model(result, gradients=directions):
    tensors = {name: tensor.astype(np.float64) for name, tensor in load(result.dump).items()}
    y = model(result, tensors)
    assert distance(tensors["y"].reshape(y.shape), y) < 0.01

    def loss(name, change):
        moved = model(result, tensors | {name: tensors[name] + change})
        return (moved * tensors["dy"].reshape(y.shape)).sum()

    random = np.random.default_rng(0)
    for name, mask in gradients(result, tensors):
        gradient = tensors[f"d{name}"] * mask
        size = np.linalg.norm(gradient)
        for direction in gradient / size, random.standard_normal(gradient.shape) * mask:
            slope = (loss(name, 1e-6 * direction) - loss(name, -1e-6 * direction)) / 2e-6
            assert (gradient * direction).sum() == pytest.approx(slope, abs=0.03 * size), name


def test_results_and_gradients_match_the_model(sweep, device):
    cases = [{}, {"batch": 2, "packed": "70+0+2+78", "head_dim": 5, "frozen": True}]
    for result in sweep(device, *(SMALL | case for case in cases)):
        assert_matches_model(result)


def test_rows_beyond_one_band_of_the_reference_add_up(sweep, device):
    shape = SMALL | {"batch": 17, "seq": 128, "key_heads": 1, "value_heads": 1, "head_dim": 4}
    [result] = sweep(device, shape)
    assert_matches_model(result, lambda *_: [("a_log", 1), ("gamma", 1)])


def test_log_gates_of_zero_and_minus_thirty_give_finite_right_results(sweep, device, tmp_path):
    # exp(-200) is zero in f32, and softplus(a + 1000) is 1000 within 0.5%.
    a_log = {"none": [-200] * 4, "strong": [np.log(0.03)] * 4, "both": [-200, np.log(0.03)] * 2}
    files = [
        save(tmp_path / f"{name}.safetensors", a_log=np.array(values), dt_bias=np.full(4, 1000))
        for name, values in a_log.items()
    ]
    results = sweep(device, SMALL | {"data": files, "head_dim": 64})
    assert [result["status"] for result in results] == ["ok"] * 3
    for result in results:
        assert all(np.isfinite(tensor).all() for tensor in load(result.dump).values())
        assert_matches_model(result, lambda *_: [("conv", 1)])


def test_a_nan_is_no_ok_result(sweep, device, tmp_path):
    data = save(tmp_path / "nan.safetensors", a_log=np.array([0, np.nan, 0, 0]))
    [result] = sweep(device, SMALL | {"data": data}, check=1, dump=False)
    assert result["status"] == "wrong"


def test_heads_must_form_groups(steptune):
    done = steptune("run", "delta_net", "seq=8", "key_heads=2", "value_heads=3", check=2)
    assert "value_heads=3 is not a multiple of key_heads=2" in done.stderr
