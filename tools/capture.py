#!/usr/bin/env python3
"""Runs a Hugging Face model forward and backward on a text, and saves the real inputs of some of
its layers as .safetensors files, with DIR/sweep.yaml to run steptune on them. Needs PyTorch and
transformers."""

import argparse
import importlib.util
import math
import re
import shlex
import signal
import sys
from pathlib import Path
from typing import Any

from capturelib.files import DEFAULT_TEXT, publish, read_text
from peerlib.steptune import BAD_ENVIRONMENT, BAD_INPUT, BAD_RESULT, Failure

LAYER_OPS = ["norm", "attention", "linear", "ln_mlp"]
OPS = [*LAYER_OPS, "lm_loss"]
MOST_FUSED_LAYERS = 64
SWEEP_FILE = "sweep.yaml"


def words_of(text: str) -> list[str]:
    return list(dict.fromkeys(word.strip().lower() for word in text.split(",")))


def op_list(text: str) -> list[str]:
    for word in words_of(text):
        if word not in OPS:
            hint = "; --ffn-layers captures for it" if word == "ffn_fusion" else ""
            raise argparse.ArgumentTypeError(f"'{word}' is not one of {', '.join(OPS)}{hint}")
    return words_of(text)


def layer_list(text: str) -> list[int]:
    if not all(word.isdecimal() for word in words_of(text)):
        raise argparse.ArgumentTypeError(f"'{text}' is not a list of layers, such as 0,15")
    return [int(word) for word in words_of(text)]


def run_list(text: str) -> list[range]:
    runs = []
    for word in words_of(text):
        ends = re.fullmatch(r"([0-9]+)-([0-9]+)", word)
        runs.append(range(int(ends[1]), int(ends[2]) + 1) if ends else range(0))
        if not 1 <= len(runs[-1][: MOST_FUSED_LAYERS + 1]) <= MOST_FUSED_LAYERS:
            raise argparse.ArgumentTypeError(
                f"'{word}' is not a run of 1 to {MOST_FUSED_LAYERS} layers, such as 12-15"
            )
    return runs


def read_arguments(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a name on the Hugging Face hub, or a folder")
    add("-o", "--output", metavar="DIR", type=Path, required=True)
    add("--layers", metavar="N,...", type=layer_list, help="from 0 (default: the middle one)")
    add("--ops", metavar="OP,...", type=op_list, help=f"of {', '.join(OPS)}")
    add("--ffn-layers", metavar="N-M,...", type=run_list, default=[], help="runs for ffn_fusion")
    add("--text", metavar="FILE", type=Path, default=DEFAULT_TEXT, help="default: a built-in one")
    add("--batch", metavar="N", type=int, default=1, help="rows (default: 1)")
    add("--seq", metavar="N", type=int, default=512, help="tokens in a row (default: 512)")
    add("--device", metavar="auto|cpu|cuda:N", default="auto")
    add("--force", action="store_true", help="replace the capture in DIR")
    arguments = parser.parse_args(words)
    if not re.fullmatch(r"auto|cpu|cuda:[0-9]+", arguments.device):
        parser.error(f"--device is auto, cpu or cuda:N, not {arguments.device}")
    if arguments.batch < 1 or arguments.seq < 2:
        parser.error("--batch must be 1 or more, and --seq 2 or more")
    return arguments


def check_output(folder: Path, force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise Failure(BAD_INPUT, f"-o names a folder, and {folder} is a file")
    taken = [*folder.glob(SWEEP_FILE), *folder.glob("*.safetensors")]
    if taken and not force:
        raise Failure(BAD_INPUT, f"{taken[0]} exists; choose another folder, or give --force")


def choose(arguments: argparse.Namespace, config: Any) -> tuple[list[str], list[int]]:
    """The ops, and the layers to take them from."""
    from capturelib.anatomy import attends

    count = config.num_hidden_layers
    ops = arguments.ops or (LAYER_OPS if arguments.layers or not arguments.ffn_layers else [])
    attending = [layer for layer in range(count // 2, count) if attends(config, layer)]
    layers = arguments.layers or attending[:1] or [count // 2]
    if (last := max(layers + [run[-1] for run in arguments.ffn_layers])) >= count:
        raise Failure(BAD_INPUT, f"there is no layer {last}: the model has 0 to {count - 1}")
    if "attention" in (arguments.ops or []) and not any(attends(config, each) for each in layers):
        raise Failure(BAD_INPUT, f"layer {layers[0]} is a GatedDeltaNet, and has no attention")
    return ops, layers


def take_tokens(arguments: argparse.Namespace, config: Any, tokens: list[int]) -> list[int]:
    needed, positions = arguments.batch * arguments.seq, config.max_position_embeddings
    if arguments.seq > positions:
        raise Failure(BAD_INPUT, f"--seq is {arguments.seq}; the model has {positions} positions")
    if len(tokens) < needed:
        source = "the built-in text" if arguments.text == DEFAULT_TEXT else arguments.text
        raise Failure(
            BAD_INPUT,
            f"{source} has {len(tokens)} tokens, and --batch times --seq is {needed}; "
            "give a longer --text, or ask for fewer",
        )
    if max(tokens[:needed]) >= config.vocab_size:
        raise Failure(BAD_INPUT, f"the tokenizer has more than the model's {config.vocab_size} ids")
    return tokens[:needed]


def capture(arguments: argparse.Namespace, text: str) -> None:
    import torch
    import yaml
    from capturelib import anatomy, captures, recording

    device, config = recording.find_device(arguments.device), recording.load_config(arguments.model)
    anatomy.check_config(config)
    ops, layers = choose(arguments, config)
    tokens = take_tokens(arguments, config, recording.tokenize(arguments.model, text))
    try:
        recorded = recording.Recording(
            recording.load_model(arguments.model, device),
            torch.tensor(tokens, device=device).view(arguments.batch, arguments.seq),
            {*layers, *(run[0] for run in arguments.ffn_layers)},
        )
    except torch.OutOfMemoryError as error:
        raise Failure(BAD_ENVIRONMENT, f"{device} is out of memory; try --device cpu") from error
    if not math.isfinite(recorded.loss):
        raise Failure(BAD_RESULT, f"the model's loss on the text is {recorded.loss}")

    sweeps = []
    for each in captures.cut(recorded, ops, layers, arguments.ffn_layers):
        file = f"{each.name}.safetensors"
        publish(arguments.output / file, each.to_bytes())
        levers = {"fusion": ["sequential", "parallel"]} if each.keys["op"] == "ffn_fusion" else {}
        sweeps.append({**each.keys, **levers, "data": {"file": file, "name": each.name}})
    sweep = yaml.safe_dump({"name": "capture", "sweeps": sweeps}, sort_keys=False)
    publish(arguments.output / SWEEP_FILE, sweep.encode())
    print(f"{len(sweeps)} captures, at a loss of {recorded.loss:.4f}. Run:", file=sys.stderr)
    print(shlex.join(["steptune", "run", str(arguments.output / SWEEP_FILE)]))


def main(words: list[str] | None = None) -> int:
    arguments = read_arguments(words)
    try:
        check_output(arguments.output, arguments.force)
        text = read_text(arguments.text)
        for package in ("torch", "transformers"):
            if not importlib.util.find_spec(package):
                raise Failure(BAD_ENVIRONMENT, f"{sys.executable} lacks the package {package}")
        capture(arguments, text)
    except Failure as failure:
        print(f"capture: {failure}", file=sys.stderr)
        return failure.code
    return 0


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(main())
