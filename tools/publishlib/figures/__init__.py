"""Every figure, by the name that a page asks for. Each makes Markdown from the results."""

from collections.abc import Callable

from publishlib.figures import attention, gemm, headline, layers, repeats, small_ops, steps
from publishlib.results import Results

FIGURES: dict[str, Callable[[Results], str]] = {
    "headline": headline.ratios,
    "headline-steps": steps.in_brief,
    "conditions": headline.conditions,
    "gemm": gemm.large,
    "gemm-models": gemm.models,
    "gemm-unseen": gemm.unseen,
    "gemm-narrow": gemm.narrow,
    "gemm-portable": gemm.portable,
    "attention": attention.usual,
    "attention-models": attention.models,
    "attention-portable": attention.portable,
    "attention-levers": attention.levers,
    "linear": layers.linear,
    "linear-frozen": layers.linear_frozen,
    "linear-adapters": layers.linear_adapters,
    "ln_mlp": layers.ln_mlp,
    "ln_mlp-tokens": layers.ln_mlp_tokens,
    "ffn_fusion": layers.fusion_gain,
    "ffn_fusion-error": layers.fusion_error,
    "lm_loss": layers.lm_loss,
    "quantize": small_ops.quantize,
    "norm": small_ops.norm,
    "softmax": small_ops.softmax,
    "softmax-recipes": small_ops.softmax_recipes,
    "rope": small_ops.rope,
    "delta_net": small_ops.delta_net,
    "step-llama": steps.llama,
    "step-qwen": steps.qwen,
    "step-levers": steps.levers,
    "step-shares": steps.shares,
    "step-memory": steps.memory,
    "gate": repeats.gate,
    "tune-repeats": repeats.searches,
    "tune-awkward": repeats.awkward,
    "pytorch": repeats.training,
}
