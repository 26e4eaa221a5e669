"""How each folder of results/h100/ is measured."""

from typing import NamedTuple

STEPTUNE = "steptune"


class Command(NamedTuple):
    """The options for the device and the output are added to its words."""

    words: str  # steptune's or a Python script's, from the repository's root
    folder: str = ""  # where it writes, within the measurement's folder


class Measurement(NamedTuple):
    name: str
    commands: list[Command]


def sweep(name: str, peers: str = "") -> Measurement:
    """`peers` are those that its figures need. They run right afterwards, on the same card."""
    commands = [Command(f"{STEPTUNE} run configs/{name}.yaml")]
    if peers:
        commands.append(Command(f"tools/peers.py {{folder}} --variant {peers}", "peers"))
    return Measurement(name, commands)


GATE = f"{STEPTUNE} run configs/gate.yaml"
SEARCH = f"{STEPTUNE} tune gemm m=4096 n=4352 k=4096 precision=bf16 variant=hopper"
SEEDS = (1, 2, 3)

# Those of the README's headline come first.
MEASUREMENTS = [
    sweep("gemm"),
    sweep("gemm-models"),
    sweep("gemm-unseen"),
    sweep("gemm-narrow"),
    sweep("attention", peers="cudnn"),
    sweep("attention-models", peers="cudnn"),
    sweep("ln_mlp", peers="compile"),
    sweep("step-llama", peers="transformers"),
    sweep("step-qwen"),
    sweep("step-levers"),
    sweep("attention-levers"),
    sweep("attention-portable", peers="flash2"),
    sweep("gemm-portable"),
    sweep("quantize"),
    sweep("linear"),
    sweep("norm"),
    sweep("ln_mlp-tokens"),
    sweep("ffn_fusion"),
    sweep("softmax"),
    sweep("rope"),
    sweep("lm_loss", peers="eager,compile"),
    sweep("delta_net"),
    Measurement("gate", [Command(GATE, "base"), Command(GATE, "new")]),
    Measurement(
        "tune-awkward", [Command(f"{STEPTUNE} tune configs/tune-awkward.yaml --budget 12s")]
    ),
    Measurement(
        "tune-repeats",
        [
            *(Command(f"{SEARCH} --budget 60s --seed {seed}", f"gemm-{seed}") for seed in SEEDS),
            Command(f"{SEARCH} --trials all", "gemm-all"),
        ],
    ),
    Measurement("pytorch", [Command("examples/pytorch/train.py")]),
]
