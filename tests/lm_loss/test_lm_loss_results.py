"""lm_loss against a float64 model, and its labels in data files."""

import numpy as np
import pytest
from dumps import distance, load, save, to_bf16

HEAD = {"op": "lm_loss", "tokens": 12, "hidden": 8, "vocab": 21, "frozen": False}
HEAD |= {"precision": "bf16"}
IGNORED = -100


def log_probabilities(x, w):
    logits = x @ w.T
    logits -= logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def loss_of(x, w, labels):
    counted = np.flatnonzero(labels != IGNORED)
    return -log_probabilities(x, w)[counted, labels[counted]].mean()


def inputs_of(tensors):
    return tensors["x"].astype(np.float64), tensors["w"].astype(np.float64), tensors["labels"]


def model(tensors):
    x, w, labels = inputs_of(tensors)
    counted = np.flatnonzero(labels != IGNORED)
    slopes = np.zeros((len(x), len(w)))
    slopes[counted] = np.exp(log_probabilities(x, w))[counted]
    slopes[counted, labels[counted]] -= 1
    slopes /= len(counted)
    return {"loss": loss_of(x, w, labels), "dx": slopes @ w, "dw": slopes.T @ x}


def finite_differences(function, point, step=1e-5):
    nudges = step * np.eye(point.size).reshape(-1, *point.shape)
    rises = [function(point + nudge) - function(point - nudge) for nudge in nudges]
    return np.reshape(rises, point.shape) / (2 * step)


def test_the_gradients_are_those_of_the_loss(sweep, device):
    for result in sweep(device, HEAD):
        tensors = load(result.dump)
        x, w, labels = inputs_of(tensors)
        dx = finite_differences(lambda x, w=w, labels=labels: loss_of(x, w, labels), x)
        dw = finite_differences(lambda w, x=x, labels=labels: loss_of(x, w, labels), w)
        assert distance(tensors["dx"], dx) < 0.005
        assert distance(tensors["dw"], dw) < 0.005


def test_every_precision_and_chunk_matches_the_model(sweep, device):
    limits = {"bf16": 0.004, "fp8": 0.06, "nvfp4": 0.2}
    keys = {"tokens": 261, "hidden": 40, "vocab": 75, "precision": list(limits)}
    for result in sweep(
        device, HEAD | keys | {"frozen": [False, True], "tuning": {"chunk": [128, 512]}}
    ):
        tensors, limit = load(result.dump), limits[result["precision"]]
        wanted = model(tensors)
        assert ("dw" in tensors) != result.on("frozen")
        assert tensors["loss"] == pytest.approx(wanted["loss"], rel=limit / 20)
        errors = [distance(tensors[name], wanted[name]) for name in ("dx", "dw") if name in tensors]
        assert limit / 5 < max(errors) < limit, result["name"]
        assert float(result["error"]) == pytest.approx(max(errors), rel=0.01)
        assert not tensors["dx"][tensors["labels"] == IGNORED].any()


def test_the_chunk_changes_only_the_order_of_the_sums_of_dw(sweep):
    results = sweep("cpu", HEAD | {"tokens": 700, "tuning": {"chunk": [128, 768]}})
    several, one = (load(result.dump) for result in results)
    assert several["loss"] == pytest.approx(one["loss"], rel=1e-6)
    assert np.mean(several["dx"] == one["dx"]) > 0.99
    assert np.mean(several["dw"] == one["dw"]) > 0.98  # a half, if each chunk rounded it


def test_drawn_labels_follow_the_seed_and_some_are_ignored(sweep):
    keys = HEAD | {"tokens": 8300, "hidden": 1, "vocab": 5, "frozen": True}
    first, again, other = (load(sweep("cpu", keys, seed=s)[0].dump)["labels"] for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    values, counts = np.unique(first, return_counts=True)
    assert list(values) == [IGNORED, 0, 1, 2, 3, 4]
    assert counts / 8300 == pytest.approx([1 / 16] + [3 / 16] * 5, abs=0.015)


def test_a_file_gives_labels_in_either_width_and_by_batch(sweep, tmp_path):
    labels = np.array([0, 20, IGNORED, 3, 3, 7, 1, IGNORED, 19, 2, 11, 5])
    files = [
        save(tmp_path / "narrow.safetensors", "I32", labels=labels),
        save(tmp_path / "wide.safetensors", "I64", labels=labels.reshape(3, 4)),
    ]
    for result in sweep("cpu", HEAD | {"data": files}):
        tensors = load(result.dump)
        assert np.array_equal(tensors["labels"], labels)
        assert tensors["loss"] == pytest.approx(model(tensors)["loss"], rel=1e-3)


@pytest.mark.parametrize(
    ("dtype", "labels", "complaint"),
    [
        ("I32", [0, 21], "element 1 is 21, and must be from 0 to 20, or -100 to be ignored"),
        ("I32", [-1, 0], "element 0 is -1"),
        ("I64", [0, 2**32], "element 1 is 4294967296"),
        ("F32", [0, 1], "dtype is F32, and must be I32 or I64"),
        ("I64", [0, 1, 2], "its shape is [3], and this case needs [2]"),
    ],
)
def test_bad_labels_are_refused(steptune, tmp_path, dtype, labels, complaint):
    data = save(tmp_path / "bad.safetensors", dtype, labels=np.array(labels))
    keys = ["tokens=2", "hidden=8", "vocab=21", f"data={data}"]
    stderr = steptune("run", "lm_loss", *keys, "--device", "cpu", check=2).stderr
    assert 'bad.safetensors: tensor "labels"' in stderr
    assert complaint in stderr


def test_every_label_ignored_gives_zeros(sweep, device, tmp_path):
    data = save(tmp_path / "none.safetensors", "I32", labels=np.full(12, IGNORED))
    for result in sweep(device, HEAD | {"data": data, "precision": ["bf16", "fp8", "nvfp4"]}):
        tensors = load(result.dump)
        assert not any(tensors[name].any() for name in ("loss", "dx", "dw")), result["name"]


def test_a_confident_token_keeps_its_tiny_loss_and_gradient(sweep, device, tmp_path):
    """Each label's logit is 30 above the others, so p - 1 is far below f32's last digit of p."""
    tensors = {"x": 30 * np.eye(8), "w": np.eye(8), "labels": np.arange(8)}
    data = save(tmp_path / "sure.safetensors", {"labels": "I32"}, **tensors)
    other = np.exp(-30.0)
    for result in sweep(device, HEAD | {"tokens": 8, "vocab": 8, "data": data}):
        tensors = load(result.dump)
        assert tensors["loss"] / other == pytest.approx(7, rel=1e-4)
        assert tensors["dx"] / other == pytest.approx((1 - 8 * np.eye(8)) / 8, rel=0.004)


def test_large_logits_are_right_for_their_rounding_to_bf16(sweep, device):
    keys = HEAD | {"tokens": 40, "hidden": 64, "vocab": 300, "data": ["large", "outliers"]}
    for result in sweep(device, keys | {"precision": ["bf16", "fp8", "nvfp4"]}):
        tensors = load(result.dump)
        x, w, labels = inputs_of(tensors)
        rounded = loss_of(to_bf16(x @ w.T), np.eye(len(w)), labels)
        tolerance = 2e-4 if result["precision"] == "bf16" else 0.1
        assert tensors["loss"] == pytest.approx(rounded, rel=tolerance), result["name"]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_row_is_not_hidden_by_an_ignored_label(sweep, device, tmp_path, value):
    x, labels = np.ones((12, 8)), np.arange(12)
    x[4, 2], labels[4] = value, IGNORED
    data = save(tmp_path / "bad.safetensors", {"labels": "I64"}, x=x, labels=labels)
    for result in sweep(device, HEAD | {"frozen": True, "data": data}, check=1):
        assert result["status"] == "wrong"
        assert result["message"].startswith("input x has non-finite values")
        assert np.isnan(load(result.dump)["dx"][4]).all()


def test_small_probabilities_survive_every_format(sweep, device):
    """The rows of dw that no label names come from probabilities of about 1 / vocab alone."""
    keys = HEAD | {"tokens": 16, "hidden": 16, "vocab": 32000, "precision": ["fp8", "nvfp4"]}
    for result in sweep(device, keys):
        tensors = load(result.dump)
        unnamed = np.setdiff1d(np.arange(32000), tensors["labels"])
        error = distance(tensors["dw"][unnamed], model(tensors)["dw"][unnamed])
        assert error < {"fp8": 0.1, "nvfp4": 0.35}[result["precision"]], result["name"]
