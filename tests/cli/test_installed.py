"""An installed copy, used from a folder that has nothing of the checkout."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

PLAN = ["--dry-run", "--gpu", "h100"]


@pytest.fixture
def installed(steptune, prefix):
    return lambda *words, **options: steptune(*words, binary=prefix / "bin/steptune", **options)


def test_shipped_sweeps_are_found_from_anywhere(installed, prefix):
    shipped = prefix / "share/steptune"
    assert f" are in {shipped}.\n" in installed("list").stdout
    for sweep in ("configs/quickstart.yaml", "examples/kernel/my_gemm.yaml"):
        done = installed("run", sweep, *PLAN)
        assert done.stderr.startswith(f"note: there is no {sweep} here, so this is {shipped}/")
        assert done.stdout == installed("run", shipped / sweep, *PLAN).stdout != ""


def test_a_shipped_sweep_never_stands_in_for_the_users_own(installed, tmp_path):
    (tmp_path / "configs").mkdir()
    assert "cannot read configs/gate.yaml" in installed("run", "configs/gate.yaml", check=2).stderr
    (tmp_path / "configs/gate.yaml").write_text("{op: softmax, rows: 1, cols: 8}")
    assert installed("run", "configs/gate.yaml", *PLAN).stdout.startswith("softmax rows=1 ")


def test_shipped_sweeps_and_their_keys_are_completed(installed):
    def offered(*words):
        lines = installed("__complete", "run", *words).stdout.splitlines()
        return [line.split("\t")[0] for line in lines[1:]]

    assert offered("configs/quickstart.") == ["configs/quickstart.yaml"]
    assert offered("examples/kernel/my_gemm.yaml", "variant=m") == ["variant=mine"]


def test_the_program_works_when_it_is_copied_alone(steptune, prefix, tmp_path):
    (tmp_path / "bin").mkdir()
    alone = shutil.copy(prefix / "bin/steptune", tmp_path / "bin")
    assert "Ready sweeps" not in steptune("list", binary=alone).stdout
    assert "cannot read" in steptune("run", "configs/gate.yaml", binary=alone, check=2).stderr


def test_the_python_package_finds_the_installed_library(prefix):
    program = "import steptune.library as l; l.Device('cpu'); print(l.locate())"
    package = prefix / "share/steptune/tools/python"
    found = subprocess.check_output([sys.executable, "-S", "-c", program], cwd=package, env={})
    assert found.decode().startswith(f"{prefix}/lib")


def test_a_c_program_runs_with_the_flags_of_pkg_config_alone(prefix, tmp_path):
    (tmp_path / "main.c").write_text("""
        #include <steptune.h>
        int main(void) { struct steptune_device *cpu; return steptune_open("cpu", &cpu); }""")
    (description,) = prefix.glob("**/steptune.pc")
    query = ["pkg-config", f"--define-variable=prefix={prefix}", "--cflags", "--libs", description]
    flags = shlex.split(subprocess.check_output(query, text=True))
    compiler = shlex.split(os.environ.get("CC", "cc"))
    subprocess.run([*compiler, "main.c", *flags], cwd=tmp_path, check=True)
    assert subprocess.run(tmp_path / "a.out", env={}, check=False).returncode == 0


def test_the_training_example_names_the_package_to_install(steptune, prefix, tmp_path):
    (tmp_path / "torch.py").touch()
    command = ["-S", prefix / "share/steptune/examples/pytorch/train.py", "-o", "out"]
    done = steptune(*command, binary=sys.executable, env={"PYTHONPATH": tmp_path}, check=3)
    assert done.stderr == f"steptune is missing: pip install {prefix}/share/steptune/tools/python\n"
