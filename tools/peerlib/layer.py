"""The peers of an op that is written as a PyTorch function: eager, and compiled in bf16 or FP8."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

from peerlib import fp8
from peerlib.peer import (
    Op,
    Peer,
    Step,
    Tensors,
    Unsupported,
    compiled,
    first_run,
    make_pass,
    torch_version,
)
from peerlib.steptune import Case

# x, w, b and the weight's name give x w^T + b.
Product = Callable[[torch.Tensor, torch.Tensor, torch.Tensor | None, str], torch.Tensor]


@dataclass(frozen=True)
class Operand:
    """An input, drawn from a normal distribution."""

    size: tuple[int, ...]
    deviation: float = 1
    mean: float = 0
    has_gradient: bool = True


@dataclass(frozen=True)
class Layer:
    """A case as a function. The gradient of an input or output `t` is named `dt`."""

    operands: dict[str, Operand]  # forward's inputs, and the gradients of its outputs
    forward: Callable[[Tensors, Product], Tensors]
    weights: tuple[str, ...] = ()  # which go through the product


Describe = Callable[[Case], Layer]


def plain_product(
    x: torch.Tensor, w: torch.Tensor, b: torch.Tensor | None, name: str
) -> torch.Tensor:
    return torch.nn.functional.linear(x, w, b)


def fp8_product(layer: Layer, case: Case, inputs: Tensors) -> Product:
    """Packs the frozen weights now, as steptune's setup does."""
    sizes = [size for name in layer.weights for size in inputs[name].shape]
    if case.pass_ != "fwd" and not case.keys["frozen"]:
        sizes.append(case.keys["tokens"])
    for size in sizes:
        if size % fp8.SIZE_MULTIPLE:
            raise Unsupported(
                f"torch._scaled_mm needs {size} to be a multiple of {fp8.SIZE_MULTIPLE}"
            )
    frozen = {name: fp8.pack_weight(inputs[name]) for name in layer.weights if case.keys["frozen"]}
    return lambda x, w, b, name: fp8.Linear.apply(x, w, b, frozen.get(name))


def draw(describe: Describe, case: Case, device: torch.device) -> Tensors:
    return {
        name: torch.normal(each.mean, each.deviation, each.size, device=device).bfloat16()
        for name, each in describe(case).operands.items()
    }


def bind(layer: Layer, case: Case, inputs: Tensors, forward: Callable[[Tensors], Tensors]) -> Step:
    """The gradients are returned and not added to `grad`, so nothing is accumulated or zeroed."""
    tensors = {
        name: inputs[name].detach().requires_grad_(operand.has_gradient)
        for name, operand in layer.operands.items()
    }
    leaves = {name: tensor for name, tensor in tensors.items() if tensor.requires_grad}

    def backward(outputs: Tensors) -> Tensors:
        gradients = torch.autograd.grad(
            list(outputs.values()),
            list(leaves.values()),
            [inputs[f"d{name}"] for name in outputs],
            retain_graph=case.pass_ == "bwd",
        )
        return {f"d{name}": gradient for name, gradient in zip(leaves, gradients, strict=True)}

    return make_pass(case.pass_, partial(forward, tensors), backward)


def exact(describe: Describe, case: Case, inputs: Tensors) -> Tensors:
    layer, wide = describe(case), {name: tensor.float() for name, tensor in inputs.items()}
    step = bind(layer, case, wide, lambda tensors: layer.forward(tensors, plain_product))
    return {name: output.detach() for name, output in step().items()}


def eager_step(describe: Describe, case: Case, inputs: Tensors) -> Step:
    layer = describe(case)
    return bind(layer, case, inputs, lambda tensors: layer.forward(tensors, plain_product))


def compiled_step(describe: Describe, precision: str, case: Case, inputs: Tensors) -> Step:
    layer = describe(case)
    product = fp8_product(layer, case, inputs) if precision == "fp8" else plain_product
    forward = compiled(layer.forward)
    # A bwd pass runs many times on what one forward saved.
    with first_run(frees_saved=False):
        step = bind(layer, case, inputs, lambda tensors: forward(tensors, product))
        step()
    return step


def layer_op(describe: Describe, in_fp8: bool) -> Op:
    peers = [
        Peer("eager", "bf16", torch_version, partial(eager_step, describe)),
        Peer("compile", "bf16", torch_version, partial(compiled_step, describe, "bf16")),
    ]
    if in_fp8:
        step = partial(compiled_step, describe, "fp8")
        peers.append(Peer("compile", "fp8", torch_version, step, fp8.RECIPE))
    return Op(peers, partial(draw, describe), partial(exact, describe))
