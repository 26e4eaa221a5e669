"""A step gives the loss of a model written in NumPy, and that loss's slopes."""

import numpy as np
from decoder_model import Decoder
from decoders import CONFIGS, write_config
from step_dumps import ALPHA, LORA, RANK, StepDump

# The step rounds to bf16 after every part. A slope's limit is in gradients' lengths.
LOSS_LIMIT, SLOPE_LIMIT, NUDGE = 0.01, 0.04, 1e-6

STEP = {"op": "step", "batch": 1, "seq": 20, "learning_rate": 0, "precision": "bf16"}
CASES = [
    ("llama", {"batch": 2}),
    ("llama", LORA | {"packed": "13+7"}),
    ("llama", LORA | {"lora_targets": "q_proj+v_proj+up_proj"}),
    ("mistral", LORA | {"lora_targets": "k_proj+down_proj"}),
    ("qwen2", {}),
    ("qwen3", {}),
    ("qwen3.5", {"packed": "13+7"}),
    ("qwen3.5", LORA),
    ("gpt2", {"packed": "13+7"}),
    ("gpt2", LORA),
]


def faults_of(family, case, dump):
    weights = {name: weight.astype(np.float64) for name, weight in dump.weights.items()}
    targets = case["lora_targets"].split("+") if "lora_targets" in case else None

    def loss_with(changes):
        return Decoder(CONFIGS[family], weights | changes, ALPHA / RANK, targets).loss(dump.samples)

    loss = loss_with({})
    if not abs(dump.loss - loss) < LOSS_LIMIT:
        yield f"the loss is {dump.loss}, not {loss}"
    assert dump.gradients.keys() == {
        name for name in weights if "lora" in name or not LORA.keys() & case
    }

    # Along itself, a gradient shows a wrong size. Along a normal vector, any error shows, at about
    # its own length.
    random = np.random.default_rng(0)
    for name, gradient in dump.gradients.items():
        length = np.linalg.norm(gradient)
        for direction in (gradient / length, random.normal(0, 0.5, gradient.shape)):
            slope = (loss_with({name: weights[name] + NUDGE * direction}) - loss) / NUDGE
            error = abs(slope - np.vdot(gradient, direction)) / length
            if not error < SLOPE_LIMIT:
                yield f"the gradient of {name} is off by {error:.3f}"


def test_the_loss_and_its_slopes_are_those_of_the_model(device, sweep, tmp_path):
    steps = [STEP | case | {"model": str(write_config(tmp_path, name))} for name, case in CASES]
    faults = [
        f"{family} {case}: {fault}"
        for (family, case), result in zip(CASES, sweep(device, *steps), strict=True)
        for fault in faults_of(family, case, StepDump(result))
    ]
    assert not faults, "\n".join(faults)
