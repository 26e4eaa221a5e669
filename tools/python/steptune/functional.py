"""Attention, and what the modules share with it. torch.compile traces all of this."""

from collections.abc import Sequence

import torch
from torch import Tensor

from steptune import ops
from steptune.keys import Value, recipe_text
from steptune.library import BadInput
from steptune.operations import round_up

SAMPLE_MULTIPLE = 32


def operand(tensor: Tensor | None) -> Tensor | None:
    if tensor is None or tensor.dtype == torch.bfloat16:
        return tensor
    if not tensor.is_floating_point():
        raise BadInput(f"steptune takes floating-point tensors, and not {tensor.dtype}")
    return tensor.to(torch.bfloat16, memory_format=torch.contiguous_format)


def result_for(x: Tensor, result: Tensor) -> Tensor:
    """In the type that PyTorch's own layer would give."""
    kind = "cuda" if x.is_cuda else "cpu"
    dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else x.dtype
    return result if result.dtype == dtype else result.to(dtype)


def needs_gradient(tensors: Sequence[Tensor | None]) -> bool:
    if torch.is_grad_enabled():
        for tensor in tensors:
            if tensor is not None and tensor.requires_grad:
                return True
    return False


def _padded_length(cu_seqlens: Tensor) -> int:
    return round_up(cu_seqlens.shape[0], SAMPLE_MULTIPLE) + 1


@torch.library.custom_op("steptune::pad_samples", mutates_args=())
def pad_samples(cu_seqlens: Tensor, total: int) -> Tensor:
    """Adds a sample of any tokens that are left, then empty ones, so that batches share a plan."""
    padded = cu_seqlens.new_full((_padded_length(cu_seqlens),), total)
    padded[: cu_seqlens.shape[0]] = cu_seqlens
    rises = (padded[:-1] <= padded[1:]).all() & (padded[0] == 0)
    torch._assert_async(rises, "cu_seqlens must start at 0, never fall, and not pass q's tokens")
    return padded.to(torch.int32)


pad_samples.register_fake(
    lambda cu_seqlens, total: cu_seqlens.new_empty(_padded_length(cu_seqlens), dtype=torch.int32)
)


def _check_layout(q: Tensor, k: Tensor, v: Tensor, cu_seqlens: Tensor | None) -> None:
    rank = 4 if cu_seqlens is None else 3
    if q.dim() != rank or k.dim() != rank or v.dim() != rank:
        raise BadInput(
            "q, k and v must be [batch, seq, heads, head_dim], or with cu_seqlens "
            f"[total, heads, head_dim], and they have {q.dim()}, {k.dim()} and {v.dim()} dimensions"
        )
    if cu_seqlens is not None and (
        cu_seqlens.dim() != 1 or cu_seqlens.dtype not in (torch.int32, torch.int64)
    ):
        raise BadInput("cu_seqlens must be a vector of int32 or int64")


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    causal: bool = False,
    precision: str = "bf16",
    cu_seqlens: Tensor | None = None,
    **recipe: Value,
) -> Tensor:
    """softmax(q k^T / sqrt(head_dim)) v, in q's shape.

    q is [batch, seq, heads, head_dim]. k and v may have another seq, and any divisor of its heads.
    With `cu_seqlens`, which has each sample's start and then the end, all three are
    [total, heads, head_dim]. `recipe` takes the op's recipe keys, and `window`. Its `deterministic`
    defaults to what torch.use_deterministic_algorithms has set.
    """
    _check_layout(q, k, v, cu_seqlens)
    keys = recipe_text(precision, {"causal": bool(causal), **recipe})
    if not needs_gradient((q, k, v)):
        keys += " pass=fwd"
    elif torch.are_deterministic_algorithms_enabled() and " deterministic=" not in keys:
        keys += " deterministic=true"
    inputs = [operand(tensor.contiguous()) for tensor in (q, k, v)]
    if cu_seqlens is None:
        return result_for(q, ops.attention(*inputs, None, None, None, keys)[0])
    rows = [tensor.unsqueeze(0) for tensor in inputs if tensor is not None]
    boundaries = pad_samples(cu_seqlens, q.shape[0])
    return result_for(q, ops.attention(*rows, boundaries, None, None, keys)[0].squeeze(0))
