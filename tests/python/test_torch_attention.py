"""steptune.attention, run eagerly."""

import itertools
from functools import partial

import pytest

torch = pytest.importorskip("torch", reason="needs PyTorch")

import exact
import steptune
from exact import assert_equal, assert_near, randn, results

each_precision = pytest.mark.parametrize("precision", ["bf16", "fp8", "nvfp4"])


def draw(q_shape, k_shape, device):
    torch.manual_seed(0)
    shapes = (q_shape, k_shape, k_shape)
    return [randn(*shape, device=device, dtype=torch.bfloat16) for shape in shapes]


def boundaries(lengths, device):
    return torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32, device=device)


@each_precision
@pytest.mark.parametrize("causal", [True, False])
def test_grouped_heads_and_a_longer_key(device, precision, causal):
    inputs = draw((2, 40, 4, 64), (2, 70, 2, 64), device)
    attend = partial(steptune.attention, causal=causal, precision=precision)
    found = results(attend, inputs)
    assert_near(found, results(partial(exact.attention, causal=causal), inputs), precision)
    with torch.no_grad():
        assert torch.equal(attend(*inputs), found[0])


@each_precision
def test_batches_of_samples_share_a_plan(device, precision):
    inputs = draw((150, 4, 64), (150, 2, 64), device)
    attend = partial(steptune.attention, causal=True, precision=precision)
    steptune.load_picks(None)
    for lengths in ([150], [1, 0, 130, 19], [5] * 30):
        found = results(partial(attend, cu_seqlens=boundaries(lengths, device)), inputs)
        wanted = results(partial(exact.packed_attention, lengths=lengths), inputs)
        assert_near(found, wanted, precision)
    assert len(steptune.recent_plans()) == 1
    assert_equal(results(partial(attend, cu_seqlens=boundaries([5] * 29, device)), inputs), found)


def test_slices_of_one_projection(device):
    qkv = randn(2, 40, 3, 2, 64, device=device)
    found = results(lambda qkv: steptune.attention(*qkv.unbind(2), causal=True), [qkv])
    assert_near(found, results(lambda qkv: exact.attention(*qkv.unbind(2), True), [qkv]), "bf16")


def test_stochastic_rounding_differs_from_step_to_step(device):
    inputs = draw((1, 40, 2, 64), (1, 40, 2, 64), device)
    attend = partial(steptune.attention, causal=True, precision="nvfp4", stochastic_rounding=True)
    first, second = results(attend, inputs), results(attend, inputs)
    assert [torch.equal(a, b) for a, b in zip(first, second, strict=True)] == [1, 0, 0, 0]
    assert_near(second, results(partial(exact.attention, causal=True), inputs), "nvfp4")


@pytest.mark.parametrize("compiles", [False, True])
def test_pytorchs_demand_for_determinism_is_followed(device, compiles):
    inputs = draw((1, 40, 2, 64), (1, 40, 2, 64), device)
    attend = steptune.attention
    if compiles:
        attend = torch.compile(attend, backend="eager", fullgraph=True)

    def is_deterministic(**recipe):
        steptune.load_picks(None)
        results(partial(attend, **recipe), inputs)
        (plan,) = steptune.recent_plans()
        return "deterministic=true" in plan.text

    assert not is_deterministic()
    torch.use_deterministic_algorithms(True)
    try:
        assert is_deterministic()
        assert not is_deterministic(deterministic=False)
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize(("seq", "seq_kv"), [(0, 5), (5, 0)])
def test_no_queries_or_no_keys_give_zeros(device, seq, seq_kv):
    found = results(steptune.attention, draw((2, seq, 2, 64), (2, seq_kv, 2, 64), device))
    assert found[0].shape == (2, seq, 2, 64) and not any(tensor.any() for tensor in found)


@pytest.mark.parametrize("starts", [[1, 8], [0, 5, 3, 8], [0, 9]])
def test_bad_boundaries_are_refused(starts):
    with pytest.raises(RuntimeError, match="cu_seqlens must start at 0"):
        steptune.attention(*draw((8, 2, 16), (8, 2, 16), "cpu"), cu_seqlens=torch.tensor(starts))


def test_mistakes_are_named():
    q, k, v = draw((1, 8, 4, 16), (1, 8, 3, 16), "cpu")
    with pytest.raises(ValueError, match="not a multiple of kv_heads"):
        steptune.attention(q, k, v)
    with pytest.raises(ValueError, match=r"v is \(1, 8, 3, 16\).* must be \(1, 8, 4, 16\)"):
        steptune.attention(q, q, v)
    with pytest.raises(ValueError, match=r"\[total, heads, head_dim\]"):
        steptune.attention(q, q, q, cu_seqlens=torch.tensor([0, 8]))
