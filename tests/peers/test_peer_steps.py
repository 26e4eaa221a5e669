"""The peers of lm_loss and step. On the CPU, traced but without inductor."""

import functools
import importlib
import time
from types import SimpleNamespace

import pytest
from dumps import distance, load
from peerlib.rounds import Turn
from peerlib.steptune import read_results, read_sweep, write_results
from peers import choose_variants

torch = pytest.importorskip("torch", reason="needs PyTorch")
pytest.importorskip("peft", reason="needs transformers and peft")

CPU = torch.device("cpu")
STEP = "step batch=2 seq=16 learning_rate=0.01"


@pytest.fixture
def case_of(build, monkeypatch):
    """Also gives the op."""
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend="aot_eager"))
    torch.manual_seed(0)

    def read(text):
        (case,) = read_sweep(build / "steptune", [*text.split(), "--device", "cpu"]).cases
        return case, importlib.import_module(f"peerlib.ops.{case.op}").OP

    return read


def test_the_losses_are_steptunes_on_its_inputs(case_of, steptune, read_csv, tmp_path):
    text = "lm_loss tokens=1030 hidden=16 vocab=40 frozen=false precision=bf16"
    steptune("run", *text.split(), "--device", "cpu", "--dump", "-o", "out")
    dump = load(tmp_path / "out" / "dump" / f"{read_csv('out/results.csv')[0]['id']}.safetensors")
    case, op = case_of(text)
    inputs = {
        name: torch.tensor(dump[name].copy()).to(drawn.dtype).view_as(drawn)
        for name, drawn in op.draw(case, CPU).items()
    }
    for outputs in [op.exact(case, inputs), *(peer.make_step(case, inputs)() for peer in op.peers)]:
        assert outputs.keys() == {"loss", "dx", "dw"}
        for name, output in outputs.items():
            assert distance(output.float().numpy(), dump[name]) < op.limit(case, "bf16")


@pytest.mark.parametrize(
    "keys",
    [
        "model=tiny lora_rank=8",
        "model=tiny+qk_norm:true+tied:true checkpointing=true",
        "model=tiny+qkv_bias:true lora_rank=4 lora_targets=q_proj+down_proj layers=3",
        "model=tiny-gpt2+vocab:304 lora_rank=8",
    ],
)
def test_a_step_trains_as_many_weights_as_ours_on_the_models_own_loss(
    keys, case_of, steptune, read_csv, tmp_path
):
    text = f"{STEP} {keys} precision=bf16"
    case, op = case_of(text)
    (peer,) = (peer for peer in op.peers if peer.is_wanted(case))
    assert bool(peer.recipe) == ("checkpointing" in keys)
    inputs, compilations = op.draw(case, CPU), torch._dynamo.utils.counters["stats"]
    before = compilations["unique_graphs"]
    trainer = peer.make_step(case, inputs)
    own = trainer.model(inputs["tokens"], labels=inputs["tokens"]).loss.item()
    losses = [trainer()["loss"].item() for _ in range(4)]
    assert losses[0] == pytest.approx(own, abs=0.01)
    assert losses[-1] < losses[0] - 0.1
    assert compilations["unique_graphs"] - before <= 2
    assert {each.dtype for each in trainer.model.parameters()} == {torch.bfloat16}

    steptune("run", *text.split(), "--device", "cpu", "--dump", "-o", "out")
    dump = load(tmp_path / "out" / "dump" / f"{read_csv('out/results.csv')[0]['id']}.safetensors")
    gradients = [each for name, each in dump.items() if name.rpartition(".")[2].startswith("d")]
    assert sum(each.numel() for each in trainer.trained) == sum(each.size for each in gradients)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("model=tiny-hybrid", "GatedDeltaNet"),
        ("model=tiny packed=10+6", "packed"),
        ("model=tiny+window:4", "window"),
        ("model=tiny tp=2", "tp"),
        ("model=tiny+rotary_dim:32", "rotary_dim"),
    ],
)
def test_what_transformers_cannot_do_well_is_refused_by_name(keys, reason, case_of):
    case, op = case_of(f"{STEP} {keys}")
    with pytest.raises(importlib.import_module("peerlib.peer").Unsupported, match=reason):
        op.peers[0].make_step(case, op.draw(case, CPU))


class PretendStopwatch:
    """Every launch takes a millisecond, and a megabyte beside its outputs."""

    device, timer = CPU, "events"

    def capture(self, step):
        outputs = step()

        def replay():
            for name, output in step().items():
                outputs[name].copy_(output)

        extra_bytes = 10**6 + sum(output.nbytes for output in outputs.values())
        graph = SimpleNamespace(replay=replay)
        return SimpleNamespace(graph=graph, outputs=outputs, extra_bytes=extra_bytes)

    def prepare(self, recording):
        recording.graph.replay()

    def take_turn(self, recording, expected_seconds, rested_at):
        return Turn(1000.0, 0.001, time.monotonic())


def test_the_rows_have_memory_and_a_steps_rate(build, tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function, **options: function)
    rows, program = [], build / "steptune"
    texts = [f"{STEP} model=tiny checkpointing=false,true", "lm_loss tokens=8 hidden=16 vocab=24"]
    for text in texts:
        sweep = read_sweep(program, [*text.split(), "--gpu", "h100"])
        contest = importlib.import_module("peerlib.contest").Contest
        variants = choose_variants(sweep.cases, None)
        rows += contest(sweep, PretendStopwatch(), {}, lambda row: None).run(*sweep.cases, variants)
    write_results(program, rows, tmp_path / "results.csv")
    columns = ("variant", "status", "verified", "workspace_bytes", "tokens_per_s")
    assert [
        tuple(row[column] for column in columns)
        for row in read_results(program, tmp_path / "results.csv")
    ] == [
        ("transformers", "ok", "no", "1000000", "32000"),
        ("transformers_checkpointed", "ok", "no", "1000000", "32000"),
        ("eager", "ok", "full", "1000000", ""),
        ("compile", "ok", "full", "1000000", ""),
    ]
