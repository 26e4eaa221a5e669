"""The keys that only a step sets on its layers, against float64 models."""

import numpy as np
import pytest
import recipe_model
from dumps import distance, load, to_bf16
from layer_model import finite_differences, linear, ln_mlp, normalize

FROZEN = "frozen=true frozen_vectors=true"
RANK = 2
ADAPTERS = f"{FROZEN} lora_rank={RANK} lora_alpha=3"
MLP = "ln_mlp tokens=6 hidden=8 ffn=8 activation=swiglu"
KEYS = {
    "lora_alpha": 3,
    "activation": "swiglu",
    "normalization": "layernorm",
    "zero_centered_gamma": "false",
    "eps": 1e-5,
}


@pytest.fixture
def dump(steptune, tmp_path):
    """The tensors of each problem in float64, with its distance from the reference as `error`."""

    def run(*names):
        errors = steptune(*names, binary="tests/layers/dump_problems").stdout.split()
        files = [load(tmp_path / f"{index}.safetensors") for index in range(len(names))]
        return [
            {name: tensor.astype(np.float64) for name, tensor in file.items()}
            | {"error": float(error)}
            for file, error in zip(files, errors, strict=True)
        ]

    return run


def members(widths, unadapted):
    keys = " ".join(f"member{index}={width}" for index, width in enumerate(widths))
    return f"{keys} unadapted={unadapted}"


def merged(tensors, widths, unadapted, number=""):
    """With each member's adapter added to its rows of w, as for serving."""
    a, b = tensors.get(f"lora_a{number}"), tensors.get(f"lora_b{number}")
    rows = np.split(tensors[f"w{number}"], np.cumsum(widths)[:-1])
    for index, width in enumerate(widths):
        if not unadapted >> index & 1:
            rows[index] = rows[index] + 3 / RANK * b[:width] @ a[:RANK]
            a, b = a[RANK:], b[width:]
    assert a is None or a.size == b.size == 0
    rest = {name: value for name, value in tensors.items() if name != f"lora_a{number}"}
    return rest | {f"w{number}": np.concatenate(rows)}


def assert_matches(tensors, forward, trained):
    wanted = forward(tensors, KEYS)
    assert {name for name in tensors if f"d{name}" in tensors} - set(wanted) == trained
    for name in trained:
        start = tensors.get(f"d{name}_before", 0)
        wanted[f"d{name}"] = start + finite_differences(forward, tensors, KEYS, name)
    worst = max(distance(tensors[name], value) for name, value in wanted.items())
    assert worst < 0.02
    assert tensors["error"] == pytest.approx(worst, abs=1e-5)


@pytest.mark.parametrize("widths", [(16, 8, 8, 8), (5, 1, 2)], ids=["aligned", "ragged"])
def test_any_of_the_stacked_matrices_may_have_an_adapter(dump, widths):
    layer = f"linear tokens=5 in_features=7 out_features={sum(widths)} {ADAPTERS}"
    masks = range(2 ** len(widths))
    names = [f"{layer} {members(widths, mask)} accumulate={mask % 3 == 0}" for mask in masks]
    for mask, tensors in zip(masks, dump(*names), strict=True):
        assert_matches(
            tensors,
            lambda at, keys, mask=mask: linear(merged(at, widths, mask), keys),
            {"x"} if mask == masks[-1] else {"x", "lora_a", "lora_b"},
        )


@pytest.mark.parametrize("recompute", [False, True])
def test_gate_up_and_down_each_may_have_an_adapter(dump, recompute):
    masks = [(first, second) for first in range(4) for second in range(2)]
    layer = f"{MLP} {ADAPTERS} recompute={recompute}"
    names = [f"{layer} {members((8, 8), first + 16 * second)}" for first, second in masks]
    for (first, second), tensors in zip(masks, dump(*names), strict=True):

        def forward(at, keys, first=first, second=second):
            return ln_mlp(merged(merged(at, (8, 8), first, 1), (8,), second, 2), keys)

        trained = {"x"} | ({"lora_a1", "lora_b1"} if first < 3 else set())
        assert_matches(tensors, forward, trained | (set() if second else {"lora_a2", "lora_b2"}))


@pytest.mark.parametrize(
    "keys", ["", ADAPTERS, "recompute=true", "precision=fp8", "precision=nvfp4 frozen=true"]
)
def test_backward_is_the_same_without_y(dump, keys):
    layer = f"{MLP} residual=true {keys}"
    whole, partial = dump(layer, f"{layer} omits_y=true")
    assert set(whole) - set(partial) == {"y"}
    for name in set(partial) - {"error"}:
        np.testing.assert_array_equal(partial[name], whole[name])


QUANTIZERS = {
    "precision=nvfp4": lambda w: recipe_model.nvfp4(w, square=True),
    "precision=fp8 scaling=delayed": lambda w: recipe_model.fp8(w, "tensor", "weight"),
} | {
    f"precision=fp8 scaling={kind}": lambda w, kind=kind: recipe_model.fp8(w, kind, "weight")
    for kind in ("tensor", "row", "block", "mx")
}
BASE = "linear tokens=9 in_features=140 out_features=133 bias=false frozen=true"


def test_a_stored_base_is_one_rounded_weight_in_both_products(dump):
    results = dump(*(f"{BASE} {recipe} base_mode=storage" for recipe in QUANTIZERS))
    for quantize, tensors in zip(QUANTIZERS.values(), results, strict=True):
        w = to_bf16(quantize(tensors["w"].astype(np.float32)))
        assert distance(tensors["y"], tensors["x"] @ w.T) < 0.002
        assert distance(tensors["dx"], tensors["dy"] @ w) < 0.002


@pytest.mark.parametrize("recipe", QUANTIZERS)
def test_a_base_kept_in_bf16_gives_what_a_packed_one_does(dump, recipe):
    packed, kept = dump(f"{BASE} {recipe}", f"{BASE} {recipe} base_mode=hp")
    for name in ("y", "dx"):
        np.testing.assert_array_equal(kept[name], packed[name])


def test_either_projection_may_stay_in_bf16(dump):
    layer = "ln_mlp tokens=32 hidden=32 ffn=32 activation=silu bias=false precision=fp8"
    results = dump(f"{layer} bf16_fc1=true", f"{layer} bf16_fc2=true")
    for in_bf16, tensors in enumerate(results, start=1):

        def project(x, number, tensors=tensors, in_bf16=in_bf16):
            x, w = to_bf16(x), to_bf16(tensors[f"w{number}"])
            if number != in_bf16:
                x = recipe_model.fp8(x, "tensor", "activation")
                w = recipe_model.fp8(w, "tensor", "weight")
            return to_bf16(x @ w.T)

        z = project(normalize(tensors["x"], tensors, KEYS), 1)
        assert distance(tensors["y"], project(z / (1 + np.exp(-z)), 2)) < 0.005


@pytest.mark.parametrize(
    ("problem", "gradients"),
    [
        ("norm tokens=5 hidden=9 residual=true", {"dgamma", "dbeta"}),
        ("rope seq=5 heads=2 head_dim=8 qk_norm=true", {"dgamma"}),
    ],
)
def test_frozen_gains_have_no_gradient_and_change_no_other(dump, problem, gradients):
    trained, frozen = dump(problem, f"{problem} frozen=true")
    assert set(trained) - set(frozen) == gradients
    np.testing.assert_array_equal(frozen["dx"], trained["dx"])


def llama3(frequencies, factor=8, low=1, high=4, length=64):
    """By wavelengths, which fall into three ranges."""
    wavelengths = 2 * np.pi / frequencies
    long, short = wavelengths > length / low, wavelengths < length / high
    assert long.any() and short.any() and (~long & ~short).any()
    share = (length / wavelengths - low) / (high - low)
    between = frequencies * (share + (1 - share) / factor)
    return np.select([long, short], [frequencies / factor, frequencies], between)


@pytest.mark.parametrize(
    ("keys", "stretch"),
    [
        ("stretch.factor=2.5", lambda frequencies: frequencies / 2.5),
        (
            "stretch.factor=8 stretch.original_length=64 "
            "stretch.low_frequency_factor=1 stretch.high_frequency_factor=4",
            llama3,
        ),
    ],
    ids=["linear", "llama3"],
)
def test_stretched_wavelengths(dump, keys, stretch):
    (tensors,) = dump(f"rope seq=200 heads=1 head_dim=32 {keys}")
    turns = np.exp(1j * np.outer(np.arange(200), stretch(10000 ** -(np.arange(16) / 16))))

    def pairs(name):
        values = tensors[name].reshape(200, 32)
        return values[:, :16] + 1j * values[:, 16:]

    np.testing.assert_allclose(pairs("y"), pairs("x") * turns, rtol=2**-7)
    np.testing.assert_allclose(pairs("dx"), pairs("dy") / turns, rtol=2**-7)
