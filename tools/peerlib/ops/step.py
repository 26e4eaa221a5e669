"""step's peers: transformers and peft, with torch.compile on each layer and on the head."""

import importlib.metadata
from functools import partial
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

from peerlib.ops.lm_loss import cross_entropy
from peerlib.peer import Op, Peer, Step, Tensors, Unsupported, compiled, first_run, torch_version
from peerlib.steptune import Case

IGNORED_LABEL = -100
FASTEST_FIRST = [
    SDPBackend.CUDNN_ATTENTION,
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
    SDPBackend.MATH,
]


def versions() -> str:
    try:
        own = [f"{name}={importlib.metadata.version(name)}" for name in ("transformers", "peft")]
    except importlib.metadata.PackageNotFoundError as error:
        raise Unsupported(f"needs the package {error.name}") from error
    return " ".join([torch_version(), *own])


def draw(case: Case, device: torch.device) -> Tensors:
    size = (case.keys["batch"], case.keys["seq"])
    tokens = torch.randint(case.details["model"]["vocab"], size, device=device)
    labels = torch.nn.functional.pad(tokens[:, 1:], (0, 1), value=IGNORED_LABEL)
    return {"tokens": tokens, "labels": labels.flatten()}


def through_layer(layer: Any, hidden: torch.Tensor, options: dict[str, Any]) -> torch.Tensor:
    return layer(hidden, **options)


def through_head(
    norm: Any, w: torch.Tensor, hidden: torch.Tensor, labels: torch.Tensor
) -> torch.Tensor:
    return cross_entropy(norm(hidden).flatten(0, 1), w, labels)


class Trainer:
    """Calls the layers itself. While a graph is captured, the model's own forward would give them
    a mask, which keeps SDPA from its causal kernels."""

    def __init__(self, case: Case, inputs: Tensors, checkpointing: bool) -> None:
        from peerlib import decoder

        device = inputs["tokens"].device
        self.model = decoder.build(case, device)
        self.embed = partial(decoder.embed, self.model, inputs["tokens"])
        self.layers, self.last_norm = decoder.layers_and_last_norm(self.model)
        self.labels = inputs["labels"]
        self.through_layer, self.through_head = compiled(through_layer), compiled(through_head)
        if checkpointing:
            self.through_layer = partial(
                checkpoint, self.through_layer, use_reentrant=False, preserve_rng_state=False
            )
        self.trained = [each for each in self.model.parameters() if each.requires_grad]
        self.optimizer = torch.optim.AdamW(
            self.trained, case.keys["learning_rate"], fused=True, capturable=device.type == "cuda"
        )

    def loss(self) -> torch.Tensor:
        hidden, options = self.embed()
        hidden.requires_grad_()  # so that the first layer shares the others' compilation
        for layer in self.layers:
            hidden = self.through_layer(layer, hidden, options)
        return self.through_head(self.last_norm, self.model.lm_head.weight, hidden, self.labels)

    def __call__(self) -> Tensors:
        with sdpa_kernel(FASTEST_FIRST, set_priority=True):
            loss = self.loss()
            loss.backward()
        torch.nn.utils.clip_grad_norm_(self.trained, 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return {"loss": loss.detach()}


def make_step(checkpointing: bool, case: Case, inputs: Tensors) -> Step:
    trainer = Trainer(case, inputs, checkpointing)
    with first_run(frees_saved=True):
        trainer()
    return trainer


def is_in_sweep(checkpointing: bool, case: Case) -> bool:
    return checkpointing in ("checkpointing=true" in name.split() for name in case.candidates)


def peer(variant: str, checkpointing: bool) -> Peer:
    recipe = {"checkpointing": "true"} if checkpointing else {}
    step, is_wanted = partial(make_step, checkpointing), partial(is_in_sweep, checkpointing)
    return Peer(variant, "bf16", versions, step, recipe, is_wanted)


OP = Op(
    [peer("transformers", False), peer("transformers_checkpointed", True)],
    draw,
    exact=None,
    counts_memory=True,
    tokens=lambda case: case.keys["batch"] * case.keys["seq"],
)
