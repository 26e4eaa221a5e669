"""The contract between an op's peers and what runs them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import torch._dynamo
import torch._functorch.config

from peerlib.steptune import Case

# Every shape is compiled anew, and past these limits PyTorch would refuse.
torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 1 << 20

# By the names of the op's tensors, and laid out as its dumps are.
Tensors = dict[str, torch.Tensor]

# Enqueues one launch of the pass, and returns its outputs.
Step = Callable[[], Tensors]


class Unsupported(Exception):
    """The peer cannot do the case. The message says why."""


class CompileError(Exception):
    """The peer's compiler failed, and left the GPU as it was."""


@dataclass(frozen=True)
class Peer:
    variant: str
    precision: str
    versions: Callable[[], str]  # "key=value key=value", for the tuning column
    # Does all that is not timed, such as the forward of a bwd pass, or raises Unsupported.
    make_step: Callable[[Case, Tensors], Step]
    recipe: dict[str, str] = field(default_factory=dict)  # the keys that are not at their default
    is_wanted: Callable[[Case], bool] = lambda case: True


@dataclass(frozen=True)
class Op:
    peers: list[Peer]
    # The inputs of every pass, from the default random generator.
    draw: Callable[[Case, torch.device], Tensors]
    # In f32: the outputs of the case's pass, or more. Without them, outputs must only be finite.
    exact: Callable[[Case, Tensors], Tensors] | None
    # By precision: what an output may be off by, where that is more than steptune's limit.
    wider_limits: Callable[[Case], dict[str, float]] = lambda case: {}
    # Where an output cancels to nothing, errors count against this. It suits inputs of size 1.
    least_element: float = 1e-3
    # The rows have byte counts, and each peer has the GPU's memory to itself.
    counts_memory: bool = False
    # For a whole training step: the tokens that it trains on.
    tokens: Callable[[Case], int] | None = None

    def limit(self, case: Case, precision: str) -> float:
        wider = self.wider_limits(case).get(precision, 0)
        return max(case.precisions[precision].check_limit, wider)


def torch_version() -> str:
    return f"torch={torch.__version__}"


def compiled(function: Callable[..., Any]) -> Any:
    return torch.compile(function, fullgraph=True, dynamic=False)


@contextmanager
def first_run(frees_saved: bool) -> Iterator[None]:
    """Around the run that compiles. `frees_saved` lets backward overwrite what forward saved."""
    try:
        with torch._functorch.config.patch(donated_buffer=frees_saved):
            yield
    except torch._dynamo.exc.TorchDynamoException as error:
        raise CompileError(" ".join(str(error).strip().splitlines()[:2])) from error


def make_pass(pass_: str, forward: Step, backward: Callable[[Tensors], Tensors]) -> Step:
    """`backward` takes forward's outputs. For a bwd pass, forward runs now."""

    def train() -> Tensors:
        outputs = forward()
        return outputs | backward(outputs)

    if pass_ == "bwd":
        return partial(backward, forward())
    return forward if pass_ == "fwd" else train
