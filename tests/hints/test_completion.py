"""What the program offers, and what Tab then does in the real shells."""

import json
import os
import pty
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest
from releases.interface import command_names

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def offered(steptune):
    """The kind of paths, and the words, that complete a line."""

    def run(line, **options):
        paths, *lines = steptune("__complete", *line.split(" "), **options).stdout.splitlines()
        return paths, [each.split("\t")[0] for each in lines]

    return run


@pytest.mark.parametrize(
    ("line", "paths", "words"),
    [
        ("rep", "none", ["report", "replay"]),
        ("--v", "none", ["--version"]),
        ("nonsense ", "none", []),
        ("help tu", "none", ["tune"]),
        ("list gem", "none", ["gemm"]),
        ("list gemm ", "none", ["--json", "--help"]),
        ("completion ", "none", ["bash", "zsh", "fish"]),
        ("report a ", "files", []),
        ("report a -o ", "files", []),
        ("report a --format g", "none", ["gbench", "github"]),
        ("report a --format=b", "none", ["--format=bencher"]),
        ("compare --allow regime,timer,", "none", ["regime,timer,device", "regime,timer,cache"]),
        ("compare --fail-on slower,b", "none", ["slower,broken"]),
        ("compile gemm --arch sm_9", "none", ["sm_90a"]),
        ("run gemm --gpu h2", "none", ["h200"]),
        ("run gemm --device c", "none", ["cpu", "cuda:"]),
        ("run gemm --dump --du", "none", []),
        ("run gemm --output ", "folders", []),
        ("run -o out gem", "files", ["gemm"]),
        ("run gemm pr", "none", ["precision="]),
        ("run gemm precision=fp8 pr", "none", []),
        ("run gemm precision=fp8,", "none", ["precision=fp8,bf16", "precision=fp8,nvfp4"]),
        ("run gemm pass=", "none", ["pass=fwd"]),
        ("run gemm causal", "none", []),
        ("run gemm data=u", "files", ["data=uniform"]),
        ("run attention causal=", "none", ["causal=true", "causal=false"]),
        ("run attention dkdv_sc", "none", ["dkdv_scratch=", "dkdv_scratch_bf16="]),
        ("tune gemm tuning.stages=a", "none", ["tuning.stages=auto"]),
        ("run gemm regime=s", "none", ["regime=sustained"]),
        ("run gemm measure.reg", "none", ["measure.regime="]),
        ("run --picks a regime=b", "none", ["regime=burst"]),
        ("run absent.yaml causal=t", "none", ["causal=true"]),
        ("run configs/gemm.yaml causal", "none", []),
        ("run ~/examples/kernel/my_gemm.yaml variant=m", "none", ["variant=mine"]),
        ("run examples/kernel/my_gemm.yaml BM=6", "none", ["BM=64"]),
    ],
)
def test_what_is_offered(offered, line, paths, words):
    assert offered(line, cwd=ROOT, env={"HOME": ROOT}) == (paths, words)


def test_every_command_option_and_key_is_offered(steptune, offered):
    commands = command_names(steptune("--help").stdout)
    assert offered("")[1] == commands
    for command in commands:
        options = steptune(command, "--help").stdout.split("options:\n")[1]
        assert offered(f"{command} -")[1] == re.findall(r"^ +(?:-. +)?(--\S+)", options, re.M)
    for op in json.loads(steptune("list", "--json").stdout)["ops"]:
        keys = {key["name"] + "=" for key in op["shape_keys"] + op["recipe_keys"]}
        assert keys <= set(offered(f"run {op['name']} ")[1])


def test_a_new_ops_scoped_keys_are_offered(offered):
    program = {"binary": "tests/hints/steptune-scoped"}
    assert offered("run newcomer mixer.precision=n", **program)[1] == ["mixer.precision=nvfp4"]
    assert offered("run newcomer sec", **program)[1] == []


def test_a_pipe_is_not_waited_for(offered, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert offered("run pipe regime=b")[1] == ["regime=burst"]


@pytest.fixture(scope="module")
def installed(prefix):
    """The folder of the installed data files."""
    return prefix / "share"


def test_the_installed_schema_is_the_programs(installed, steptune):
    assert (installed / "steptune/steptune.schema.json").read_text() == steptune("schema").stdout


# For each shell: how it starts bare, how it loads what is installed, and how it loads the command's
# output. Then Ctrl-T is bound to add the line that is being edited to a file, and to clear it.
SHELLS = {
    "bash": (
        ["--norc", "--noprofile"],
        "source $DATA/bash-completion/completions/steptune",
        "source <(steptune completion bash)",
        r"""bind -x '"\C-t": printf "%s\n" "$READLINE_LINE" >>.lines; READLINE_LINE='""",
    ),
    "zsh": (
        ["--no-rcs"],
        "fpath=($DATA/zsh/site-functions $fpath); autoload compinit; compinit -u -d $DATA/dump",
        "autoload compinit; compinit -u -C -d $DATA/dump; source <(steptune completion zsh)",
        "keep() { print -r -- $BUFFER >>.lines; BUFFER= }; zle -N keep; bindkey '^T' keep",
    ),
    "fish": (
        ["--no-config", "--private"],
        "set fish_complete_path $DATA/fish/vendor_completions.d",
        "steptune completion fish | source",
        r"set fish_autosuggestion_enabled 0; bind \t complete; "
        r"""bind \ct 'commandline >>.lines; commandline ""'""",
    ),
}

# Each is typed, then Tab, then a letter, which shows whether a space was added.
LINES = {
    "steptune sel": "steptune selftest X",
    "steptune run atte": "steptune run attention X",
    "steptune run gemm prec": "steptune run gemm precision=X",
    "steptune run gemm pass=": "steptune run gemm pass=fwd X",
    "steptune run gemm m=4 precision=bf16,nv": "steptune run gemm m=4 precision=bf16,nvfp4 X",
    "steptune run gemm --device cu": "steptune run gemm --device cuda:X",
    "steptune report a --format=be": "steptune report a --format=bencher X",
    "steptune run my": r"steptune run my\ sweep.yaml X",
    r"steptune run my\ s": r"steptune run my\ sweep.yaml X",
    r"steptune run my\ sweep.yaml pass=": r"steptune run my\ sweep.yaml pass=fwd X",
    "steptune run 'my sweep.yaml' pass=": "steptune run 'my sweep.yaml' pass=fwd X",
    "steptune run gemm data=wei": "steptune run gemm data=weights.safetensors X",
    "steptune run gemm -o today": "steptune run gemm -o today-run/X",
    "steptune report ~/wei": "steptune report ~/weights.safetensors X",
}


def type_in(command, keystrokes, folder, environment):
    """Types each text at a terminal, and waits until it has added a line to .lines."""
    terminal, other_end = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], other_end)
    shell = subprocess.Popen(["setsid", "--ctty", *command], cwd=folder, env=environment, **streams)
    kept, screen = folder / ".lines", b""
    kept.touch()
    try:
        for count, keys in enumerate(keystrokes):
            os.write(terminal, keys.encode())
            waits = 0
            while kept.read_text().count("\n") <= count:
                screen += (
                    os.read(terminal, 4096) if select.select([terminal], [], [], 0.01)[0] else b""
                )
                waits += 1
                assert waits < 6000, screen.decode(errors="replace")
    finally:
        shell.kill()
        shell.wait()
        os.close(terminal)
        os.close(other_end)
    return kept.read_text().splitlines()


@pytest.mark.parametrize("is_installed", [True, False])
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_in_the_real_shell(shell, is_installed, installed, build, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    (tmp_path / "my sweep.yaml").write_text("op: gemm")
    (tmp_path / "weights.safetensors").touch()
    (tmp_path / "today.csv").touch()
    (tmp_path / "today-run").mkdir()
    # Or else fish would start to read every manual page.
    (tmp_path / ".local/share/fish/generated_completions").mkdir(parents=True)
    options, load_installed, load_printed, bind = SHELLS[shell]
    start = f"{load_installed if is_installed else load_printed}; {bind}; echo >>.lines\n"
    path = f"{build}:{os.environ['PATH']}"
    environment = {"PATH": path, "HOME": str(tmp_path), "DATA": str(installed), "TERM": "dumb"}
    keystrokes = [start, *(f"{line}\tX\x14" for line in LINES)]
    lines = type_in([shell, *options], keystrokes, tmp_path, environment)
    assert lines[1:] == list(LINES.values())
