"""A step gives the loss and every gradient of transformers' model, and peft's, on its weights."""

import pytest
from decoders import CONFIGS, write_config
from dumps import distance
from step_dumps import ALPHA, LORA, RANK, StepDump, as_in_transformers

torch = pytest.importorskip("torch", reason="needs PyTorch")
transformers = pytest.importorskip("transformers", reason="needs transformers")
peft = pytest.importorskip("peft", reason="needs peft")

# The step rounds to bf16 after every part, and the model here is in f32.
LOSS_LIMIT, GRADIENT_LIMIT = 0.005, 0.04

# Longer than a chunk of GatedDeltaNet.
STEP = {"op": "step", "batch": 2, "seq": 80, "learning_rate": 0, "precision": "bf16"}
CASES = [keys | packing for keys in ({}, LORA) for packing in ({}, {"packed": "7+70+3"})]


def model_with(folder, weights, has_adapters):
    """Returns it, and its parameters by their names without peft's additions."""
    config = transformers.AutoConfig.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    if has_adapters:
        adapters = peft.LoraConfig(
            r=RANK,
            lora_alpha=ALPHA,
            target_modules="all-linear",
            fan_in_fan_out=config.model_type == "gpt2",
        )
        peft.get_peft_model(model, adapters)
    parameters = {name.replace(".base_layer", ""): each for name, each in model.named_parameters()}
    assert parameters.keys() == weights.keys()
    for name, parameter in parameters.items():
        parameter.data = torch.tensor(weights[name].copy()).view_as(parameter)
    return model.eval(), parameters


def mean_loss(model, samples):
    """Each sample runs alone, which is what packing must amount to."""
    rows = [torch.tensor(sample.copy()).long()[None] for sample in samples]
    total = sum(model(row, labels=row, use_cache=False).loss * (row.numel() - 1) for row in rows)
    return total / sum(row.numel() - 1 for row in rows)


def faults_of(folder, result):
    config, dump = CONFIGS[folder.name], StepDump(result)
    has_adapters = int(result["lora_rank"]) > 0
    model, parameters = model_with(folder, as_in_transformers(config, dump.weights), has_adapters)
    loss = mean_loss(model, dump.samples)
    loss.backward()
    if not abs(dump.loss - loss.item()) < LOSS_LIMIT:
        yield f"the loss is {dump.loss}, not {loss.item()}"

    gradients = as_in_transformers(config, dump.gradients)
    assert gradients.keys() == {name for name, each in parameters.items() if each.requires_grad}
    for name, gradient in gradients.items():
        error = distance(gradient.ravel(), parameters[name].grad.numpy().ravel())
        if not error < GRADIENT_LIMIT:
            yield f"the gradient of {name} is off by {error:.3f}"


def test_the_loss_and_gradients_are_those_of_transformers(device, sweep, tmp_path):
    steps = [(write_config(tmp_path, family), case) for family in CONFIGS for case in CASES]
    results = sweep(device, *({**STEP, "model": str(folder), **case} for folder, case in steps))
    faults = [
        f"{folder.name} {case}: {fault}"
        for (folder, case), result in zip(steps, results, strict=True)
        for fault in faults_of(folder, result)
    ]
    assert not faults, "\n".join(faults)
