"""The README and docs/ against the program and the tree: commands, configs, links and paths."""

import re
import shlex
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)

SWEEP = "{op: gemm, m: [8, 16], n: 8, k: 32}"
LAYERS = """
- {op: attention, seq: 64, heads: 2, head_dim: 64}
- {op: linear, tokens: 64, in_features: 64, out_features: 64}
"""
# The files that pages take the reader to have.
READERS_FILES = {
    "sweep.yaml": SWEEP,
    "path/to/config.json": '{"model_type": "llama", "max_position_embeddings": 4096}',
    "SPACE.csv": "tile,time\n1,2\n2,1\n",
    "convolution-mi250x.csv": "tile,time\n1,2\n2,1\n",
    "smollm2/sweep.yaml": LAYERS,
    "layers/sweep.yaml": LAYERS,
    "ffns/sweep.yaml": "{op: ffn_fusion, tokens: 8, hidden: 32, ffn: 32, layers: 2}",
}


def blocks(*languages):
    for page in PAGES:
        for language, text in FENCED.findall(page.read_text()):
            if language in languages:
                yield page, text


def command_lines():
    for page, text in blocks("sh", ""):
        for line in text.replace("\\\n", " ").splitlines():
            found = re.match(r"(?:\$ )?(?:build/)?steptune ([^>|]*)", line)
            if found and not re.search(r"\bNAME\b", line):
                words = shlex.split(found[1], comments=True)
                yield pytest.param(words, id=f"{page.name}: {' '.join(words)}")


def configs():
    for page, text in blocks("yaml", "json"):
        if re.search(r'^\{?"?(op|sweeps)\b', text, re.M):
            yield pytest.param(text, id=page.name)


@pytest.fixture(scope="module")
def earlier_runs(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    (folder / "sweep.yaml").write_text(SWEEP)
    run = "run sweep.yaml --device cpu"
    shards = [f"{run} --shard {i}/2 -o shard-{i}" for i in range(2)]
    for line in [f"{run} -o whole", *shards, "pick whole -o picks.json"]:
        command = [build / "steptune", *line.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


def furnish(folder, words, earlier_runs):
    """Gives the folder what the command reads."""
    shutil.copy(earlier_runs / "picks.json", folder)
    for name in ("configs", "examples", "tests"):
        (folder / name).symlink_to(ROOT / name)
    for before, word in pairwise(words):
        path = Path(word.removeprefix("model="))
        if str(path) in READERS_FILES:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(READERS_FILES[str(path)])
        elif word.startswith("results/h100/") and before != "-o":
            shutil.copytree(ROOT / path, folder / path)
        elif word.startswith("results/") and before != "-o":
            run = path.name if path.name.startswith("shard-") else "whole"
            shutil.copytree(earlier_runs / run, folder / path)


def take_option(words, name):
    """Removes the option, and gives its value or None."""
    if name not in words:
        return None
    at = words.index(name)
    value = words[at + 1]
    del words[at : at + 2]
    return value


def assert_plans(steptune, command, *words):
    words = [word for word in words if word != "--dry-run"]
    card = take_option(words, "--gpu") or take_option(words, "--arch") or "h100"
    if take_option(words, "--device") == "cpu":
        card = "cpu"
    if command == "tune":  # --json leaves out the counting of tunings, which is slow
        steptune("tune", *words, "--dry-run", "--gpu", card, "--json")
        for option in ("--budget", "--trials", "--seed"):
            take_option(words, option)
    done = steptune("run", *words, "--dry-run", "--gpu", card)
    refused = sum(map(int, re.findall(r"^warning: (\d+) will be ", done.stderr, re.M)))
    assert len(done.stdout.splitlines()) > refused, done.stderr
    assert "--picks" in words or not re.search(r"^warning: \D", done.stderr, re.M), done.stderr


@pytest.mark.parametrize("words", command_lines())
def test_a_command_plans_or_runs(steptune, tmp_path, earlier_runs, words):
    furnish(tmp_path, words, earlier_runs)
    if words[0] in ("run", "tune", "compile"):
        assert_plans(steptune, *words)
    elif words[0] in ("selftest", "doctor"):  # understood, and stopped by the device
        steptune(*words, "--device", "cuda:99", check=3)
    else:
        steptune(*words)


@pytest.mark.parametrize("text", configs())
def test_a_config_plans(steptune, tmp_path, text):
    (tmp_path / "config").write_text(text)
    assert_plans(steptune, "run", "config")


def test_the_config_of_a_users_kernel_suits_the_example(steptune, nvrtc, tmp_path):
    config = next(text for _, text in blocks("yaml") if text.startswith("kernels:"))
    (tmp_path / "mine.yaml").write_text(config)
    shutil.copy(ROOT / "examples/kernel/my_gemm.cu", tmp_path)
    done = steptune("compile", "mine.yaml", "m=4k", "n=4k", "k=4k", "variant=mine")
    assert "mma.bf16" in done.stdout


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.M)
    slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    return {*slugs, *(f"{slug}-{n}" for slug in slugs for n in range(1, slugs.count(slug)))}


def links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", FENCED.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        yield link, (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for link, target, anchor in links(page):
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_paths_that_a_page_names_exist(page):
    folders = "configs|examples|harness|kernels|tests|tools|results/cpu|results/h100"
    for path in re.findall(rf"(?<![\w/.-])(?:{folders})/[\w/.-]*\w", page.read_text()):
        is_placeholder = re.search(r"\b(NAME|OP)\b", path)
        assert is_placeholder or (ROOT / path).exists(), path


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {target for _, target, _ in links(PAGES[0])}
