"""lm_loss's peers, which take the softmax in f32, as transformers does."""

from collections.abc import Callable
from functools import partial

import torch

from peerlib.peer import Op, Peer, Step, Tensors, compiled, first_run, torch_version
from peerlib.steptune import Case

TOKENS_AT_ONCE = 1024  # in the exact result


def cross_entropy(x: torch.Tensor, w: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.cross_entropy(torch.nn.functional.linear(x, w).float(), labels)


def draw(case: Case, device: torch.device) -> Tensors:
    tokens, hidden, vocab = (case.keys[name] for name in ("tokens", "hidden", "vocab"))
    return {
        "x": torch.normal(0, 1, (tokens, hidden), device=device).bfloat16(),
        "w": torch.normal(0, hidden**-0.5, (vocab, hidden), device=device).bfloat16(),
        "labels": torch.randint(vocab, (tokens,), device=device),
    }


def bind(loss_of: Callable[..., torch.Tensor], case: Case, inputs: Tensors) -> Step:
    x = inputs["x"].detach().requires_grad_()
    w = inputs["w"].detach().requires_grad_(not case.keys["frozen"])
    leaves = {"dx": x, "dw": w} if w.requires_grad else {"dx": x}

    def step() -> Tensors:
        loss = loss_of(x, w, inputs["labels"])
        gradients = torch.autograd.grad(loss, list(leaves.values()))
        return {"loss": loss.detach().view(1), **dict(zip(leaves, gradients, strict=True))}

    return step


def exact(case: Case, inputs: Tensors) -> Tensors:
    w, dx = inputs["w"].float(), []
    total: Tensors = {}
    runs = zip(*(inputs[name].split(TOKENS_AT_ONCE) for name in ("x", "labels")), strict=True)
    for x, labels in runs:
        outputs = bind(cross_entropy, case, {"x": x.float(), "w": w, "labels": labels})()
        share = len(x) / case.keys["tokens"]
        dx.append(share * outputs.pop("dx"))
        total = {name: total.get(name, 0) + share * each for name, each in outputs.items()}
    return total | {"dx": torch.cat(dx)}


def compiled_step(case: Case, inputs: Tensors) -> Step:
    with first_run(frees_saved=True):
        step = bind(compiled(cross_entropy), case, inputs)
        step()
    return step


OP = Op(
    [
        Peer("eager", "bf16", torch_version, partial(bind, cross_entropy)),
        Peer("compile", "bf16", torch_version, compiled_step),
    ],
    draw,
    exact,
    # The logits and their gradients are rounded to bf16.
    wider_limits=lambda case: {"bf16": 0.012},
    # The loss is a mean, so its gradients are small.
    least_element=0,
    counts_memory=True,
)
