"""On a capture of a tiny random model, steptune's ops give what the model itself does."""

import string

import capture
import pytest
from capturelib.files import DEFAULT_TEXT
from decoders import CONFIGS, write_config
from dumps import distance, load

torch = pytest.importorskip("torch", reason="needs PyTorch")
transformers = pytest.importorskip("transformers", reason="needs transformers")
tokenizers = pytest.importorskip("tokenizers", reason="needs transformers")

BATCH, SEQ = 2, 24
# The inputs and the results are each rounded to bf16.
LIMIT = 0.015


def save_model(parent, family, **changes):
    """A token is a character. Gains and biases are far from where they start."""
    folder = write_config(parent, family, initializer_range=0.1, **changes)
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data += 0.3 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    vocabulary = {character: i for i, character in enumerate(string.printable)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    return folder, model


def run_capture(folder, *words):
    sizes = ["--batch", BATCH, "--seq", SEQ, "--device", "cpu"]
    return capture.main(list(map(str, [folder, "-o", folder / "capture", *sizes, *words])))


@pytest.fixture
def dumps_of(steptune, read_csv, tmp_path):
    def run(folder, *overrides):
        sweep = folder / "capture" / "sweep.yaml"
        steptune("run", sweep, "precision=bf16", *overrides, "--device=cpu", "--dump", "-o", "out")
        files = {row["data"]: f"{row['id']}.safetensors" for row in read_csv("out/results.csv")}
        return {data: load(tmp_path / "out" / "dump" / file) for data, file in files.items()}

    return run


def train_once(folder, model):
    text = DEFAULT_TEXT.read_text()
    ids = transformers.AutoTokenizer.from_pretrained(folder)(text)["input_ids"]
    tokens = torch.tensor(ids[: BATCH * SEQ]).view(BATCH, SEQ)
    outputs = model(tokens, labels=tokens, output_hidden_states=True)
    outputs.loss.backward()
    return outputs


def parts_of(model, index):
    """A layer's two norms and its MLP."""
    if model.config.model_type == "gpt2":
        layer = model.transformer.h[index]
        return layer.ln_1, layer.ln_2, layer.mlp
    layer = model.model.layers[index]
    return layer.input_layernorm, layer.post_attention_layernorm, layer.mlp


def gradients_of(model, index):
    """Those of the weights of a layer's four GEMMs."""
    if model.config.model_type == "gpt2":
        attention, mlp = model.transformer.h[index].attn, model.transformer.h[index].mlp
        modules = [attention.c_attn, attention.c_proj, mlp.c_fc, mlp.c_proj]
        return [module.weight.grad.T for module in modules]
    stacks = [("q_p", "k_p", "v_p", "in_p"), ("o_p", "out_p"), ("gate_p", "up_p"), ("down_p",)]
    named = [
        (name.split(".")[-1], each) for name, each in model.model.layers[index].named_modules()
    ]
    return [
        torch.cat([module.weight.grad for name, module in named if name.startswith(starts)])
        for starts in stacks
    ]


def assert_near(got, wanted):
    wanted = wanted.detach().numpy() if torch.is_tensor(wanted) else wanted
    assert distance(got.ravel(), wanted.ravel()) < LIMIT


@pytest.mark.parametrize("family", CONFIGS)
def test_a_layers_results_are_the_models(family, dumps_of, tmp_path):
    changes = {"scale_attn_by_inverse_layer_idx": True} if family == "gpt2" else {}
    folder, model = save_model(tmp_path, family, **changes)
    assert run_capture(folder, "--layers", "0,1", "--ops", ",".join(capture.OPS)) == 0
    dumps, outputs = dumps_of(folder), train_once(folder, model)
    assert dumps["head.loss"]["loss"].item() == pytest.approx(outputs.loss.item(), rel=1e-3)

    for index in range(2):
        own = {name.removeprefix(f"layer{index}."): dump for name, dump in dumps.items()}
        (norm, mlp_norm, _), gradients = parts_of(model, index), gradients_of(model, index)
        labels = ["in" if "in" in own else "qkv", "out", "fc1", "fc2"]
        for label, gradient in zip(labels, gradients, strict=True):
            assert_near(own[label]["dw"], gradient)
        assert_near(own["norm"]["y"], norm(outputs.hidden_states[index]))
        assert_near(own["norm"]["dgamma"], norm.weight.grad)
        assert_near(own["mlp"]["y"], own["fc2"]["y"])
        assert_near(own["mlp"]["dw1"], gradients[2])
        assert_near(own["mlp"]["dgamma"], mlp_norm.weight.grad)
        if "qkv" in own:
            dv = own["attention"]["dv"].reshape(BATCH * SEQ, -1)
            assert_near(dv, own["qkv"]["dy"][:, -dv.shape[1] :])
        if family != "qwen3.5":  # which has a gate in between
            assert_near(own["attention"]["o"], own["out"]["x"])


@pytest.mark.parametrize("family", ["llama", "qwen3.5", "gpt2"])
def test_a_run_of_ffns_is_the_chain_of_the_models_own(family, dumps_of, tmp_path):
    folder, model = save_model(tmp_path, family)
    assert run_capture(folder, "--ffn-layers", "0-1") == 0
    ((name, dump),) = dumps_of(folder, "fusion=sequential").items()
    inputs, layers = [], [parts_of(model, index) for index in range(2)]
    layers[0][1].register_forward_pre_hook(lambda module, arguments: inputs.extend(arguments))
    train_once(folder, model)
    x = inputs[0][:, 1:]
    for _, norm, mlp in layers:
        x = x + mlp(norm(x))
    assert name == "layers0-1.ffn"
    assert_near(dump["y"], x)


@pytest.mark.parametrize(
    ("changes", "words", "reason"),
    [
        ({}, "--layers 2", "no layer 2: the model has 0 to 1"),
        ({}, "--ffn-layers 1-2", "no layer 2"),
        ({}, "--layers 0 --ops attention", "layer 0 is a GatedDeltaNet"),
        ({}, "--seq 300", "the model has 256 positions"),
        ({}, "--batch 1000", "--batch times --seq is 24000"),
        ({}, "--device cuda:99", "finds no cuda:99"),
        ({"model_type": "mixtral", "layer_types": None}, "", "the model_type is mixtral"),
        ({"hidden_act": "tanh"}, "", "no activation like the model's tanh"),
        ({"quantization_config": {"quant_method": "awq"}}, "", "quantized"),
        ({"attention_bias": True}, "", "lacks 4 weights"),
    ],
)
def test_what_cannot_be_captured_is_refused_by_name(changes, words, reason, tmp_path, capsys):
    folder, _ = save_model(tmp_path, "qwen3.5")
    write_config(tmp_path, "qwen3.5", **changes)
    assert run_capture(folder, *words.split()) == (3 if "--device" in words else 2)
    assert reason in capsys.readouterr().err
    assert not (folder / "capture").exists()


def test_the_decoder_is_taken_from_a_model_that_also_sees(tmp_path):
    folder, decoder = save_model(tmp_path, "qwen3.5")
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
    config = transformers.Qwen3_5Config(text_config=decoder.config.to_dict(), vision_config=vision)
    model = transformers.Qwen3_5ForConditionalGeneration(config)
    model.save_pretrained(folder)
    assert run_capture(folder) == 0
    wanted = model.model.language_model.layers[1].mlp.down_proj.weight
    assert_near(load(folder / "capture" / "layer1.fc2.safetensors")["w"], wanted)


def test_a_folder_without_a_model_is_named(tmp_path, capsys):
    assert run_capture(tmp_path) == 2
    assert f"cannot load the config of {tmp_path}" in capsys.readouterr().err
