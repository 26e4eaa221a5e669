"""Each fuzz target keeps its properties on seeded damage to its seeds. tools/fuzz looks longer."""

import pytest
from fuzz_seeds import SEEDS, write_seeds

ROUNDS = {"expression": 4000, "safetensors": 4000, "axolotl": 300}


@pytest.mark.parametrize("target", SEEDS)
def test_damaged_input_is_refused_or_keeps_its_properties(steptune, build, tmp_path, target):
    seeds = write_seeds(target, build / "steptune", tmp_path)
    rounds = ROUNDS.get(target, 1000)
    done = steptune(
        target, rounds, "dictionary", *seeds, binary="tests/fuzz/mutate", env={"TMPDIR": tmp_path}
    )
    whole, damaged = map(int, done.stdout.split())
    assert whole == len(seeds)
    assert rounds / 100 < damaged < rounds * 0.9


@pytest.mark.parametrize(
    "key", ["data: {}", "kernels: {{name: a, op: gemm, source: {}, entry: a, grid: 1, block: 1}}"]
)
def test_a_target_reaches_no_file_outside_its_folder(steptune, tmp_path, key):
    outside = tmp_path / "x.safetensors"
    outside.touch()
    (tmp_path / "dictionary").write_text('"\\x20"\n')
    for path, taken in [("x.safetensors", 1), (outside, 0), ("../x.safetensors", 0)]:
        (tmp_path / "seed").write_text(f"op: gemm\nm: 8\nn: 8\nk: 8\n{key.format(path)}\n")
        done = steptune(
            "config", 0, "dictionary", "seed", binary="tests/fuzz/mutate", env={"TMPDIR": tmp_path}
        )
        assert done.stdout.split() == [str(taken), "0"]
