"""Loads a model, and records what passes through it in one forward and backward."""

from dataclasses import dataclass
from typing import Any

import torch
import transformers
from peerlib.steptune import BAD_ENVIRONMENT, BAD_INPUT, Failure
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from capturelib.anatomy import block_of

IGNORED_LABEL = -100
RECORDED_ATTENTION = "recorded"


@dataclass(frozen=True)
class Passage:
    """Through one module. After backward, `y.grad` is there too."""

    x: torch.Tensor
    y: torch.Tensor


@dataclass(frozen=True)
class Attended:
    """All are laid out [batch, seq, heads, head_dim]."""

    q: torch.Tensor
    k: torch.Tensor
    v: torch.Tensor
    o: torch.Tensor
    scale: float
    window: int


def load(kind: Any, name: str, what: str, **options: Any) -> Any:
    try:
        return kind.from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise Failure(BAD_INPUT, f"cannot load {what} of {name}: {reason}") from error


def load_config(name: str) -> Any:
    config = load(transformers.AutoConfig, name, "the config")
    is_qwen3_5 = config.model_type == "qwen3_5"
    return config.get_text_config() if is_qwen3_5 else config


def tokenize(name: str, text: str) -> list[int]:
    tokenizer = load(transformers.AutoTokenizer, name, "the tokenizer")
    return list(tokenizer(text, verbose=False)["input_ids"])


def find_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda:0" if torch.cuda.is_available() else "cpu"
    if name != "cpu" and int(name.removeprefix("cuda:")) >= torch.cuda.device_count():
        raise Failure(BAD_ENVIRONMENT, f"PyTorch {torch.__version__} finds no {name}")
    return torch.device(name)


def load_model(name: str, device: torch.device) -> Any:
    """Frozen and without dropout; in f32 on the CPU, and in bf16 on a GPU."""
    model, report = load(
        transformers.AutoModelForCausalLM,
        name,
        "the weights",
        dtype=torch.float32 if device.type == "cpu" else torch.bfloat16,
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):
        raise Failure(BAD_INPUT, f"{name} lacks {len(missing)} weights, such as {missing[0]}")
    return model.to(device).eval().requires_grad_(False)


class Recording:
    """Of the given layers and the head, under the mean cross-entropy of each next token."""

    def __init__(self, model: Any, tokens: torch.Tensor, layers: set[int]) -> None:
        self.model = model
        self.labels = torch.nn.functional.pad(tokens[:, 1:], (0, 1), value=IGNORED_LABEL)
        self.passages: dict[torch.nn.Module, Passage] = {}
        self.attended: dict[torch.nn.Module, Attended] = {}

        blocks = [block_of(model, layer) for layer in layers]
        self.watched = [block.attention for block in blocks]
        for block in blocks:
            projections = [module for stack in block.stacks.values() for module in stack]
            for module in (block.norm, block.mlp_norm, *projections):
                module.register_forward_hook(self.note)
        transformers.AttentionInterface.register(RECORDED_ATTENTION, self.attend)
        transformers.AttentionMaskInterface.register(RECORDED_ATTENTION, sdpa_mask)
        model.set_attn_implementation(RECORDED_ATTENTION)

        embeddings = model.get_input_embeddings()(tokens).requires_grad_()
        self.head_x = model.base_model(inputs_embeds=embeddings, use_cache=False).last_hidden_state
        logits = model.get_output_embeddings()(self.head_x).float()
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), self.labels.flatten())
        loss.backward()
        self.loss = float(loss.detach())

    def note(self, module: torch.nn.Module, inputs: tuple[torch.Tensor], y: torch.Tensor) -> None:
        y.retain_grad()
        self.passages[module] = Passage(inputs[0], y)

    def attend(self, module: torch.nn.Module, *operands: Any, **options: Any) -> Any:
        o, weights = sdpa_attention_forward(module, *operands, **options)
        if module in self.watched:
            o.retain_grad()
            q, k, v = (operand.transpose(1, 2) for operand in operands[:3])
            window = options.get("sliding_window") or 0
            self.attended[module] = Attended(q, k, v, o, options["scaling"], window)
        return o, weights
