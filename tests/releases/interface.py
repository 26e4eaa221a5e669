"""What programs may rely on, as a flat table of promises, and whether a later table keeps them."""

import ast
import json
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "tools/python/steptune"
KEY_FACTS = ("type", "default", "values", "least", "most", "precisions", "alias")


def command_names(help_text):
    overview = help_text.split("commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in overview.splitlines()]


def commands(steptune):
    for command in command_names(steptune("--help")):
        options = re.findall(r"^  (?:(-\w)|  )  (--[\w-]+) ?(\S*)", steptune("help", command), re.M)
        yield f"command {command}", [name for *names, _ in options for name in names if name]
        for _, name, value in options:
            if "|" in value:
                yield f"command {command} {name}", value.split("|")


def keys(owner, table):
    yield f"{owner} requires", " ".join(sorted(key["name"] for key in table if key["required"]))
    for key in table:
        yield f"{owner} key {key['name']}", {fact: key[fact] for fact in KEY_FACTS if fact in key}


def catalogue(steptune):
    listed = json.loads(steptune("list", "--json"))
    yield "cards", [card["name"] for card in listed["cards"]]
    yield "models", {model["name"]: model["parameters"] for model in listed["models"]}
    yield from keys("measure", listed["measure_keys"])
    for op in listed["ops"]:
        owner = f"op {op['name']}"
        yield owner, {fact: op[fact] for fact in ("precisions", "passes")}
        yield f"{owner} operands", {operand["name"]: operand["kind"] for operand in op["operands"]}
        yield from keys(owner, op["shape_keys"] + op["recipe_keys"])
        for variant in op["variants"]:
            yield from keys(f"{owner} variant {variant['name']}", variant["tuning_keys"])


def c_library():
    text = re.sub(r"/\*.*?\*/", "", (ROOT / "kernels/steptune.h").read_text(), flags=re.S)
    yield from ((f"C {name}", n) for name, n in re.findall(r"(STEPTUNE_\w+) (?:= )?(\d+)", text))
    for name, body in re.findall(r"^struct (\w+) \{(.*?)\};", text, re.M | re.S):
        fields = [" ".join(field.split()) for field in body.split(";")[:-1]]
        yield f"C struct {name}", dict(enumerate(fields))
    for result, name, parameters in re.findall(r"^(\w.*?)(steptune_\w+)\(([^)]*)\);", text, re.M):
        types = [
            re.sub(r"(?<=[ *])\w+$", "", part.strip()).strip() for part in parameters.split(",")
        ]
        yield f"C {name}", f"{result.strip()} ({', '.join(types)})"


def signature(function):
    arguments = function.args
    positional = [argument.arg for argument in arguments.args]
    named = [argument.arg for argument in arguments.kwonlyargs]
    defaults = dict(zip(positional[::-1], arguments.defaults[::-1], strict=False))
    defaults |= {n: value for n, value in zip(named, arguments.kw_defaults, strict=True) if value}
    return {
        "positions": dict(enumerate(positional)),
        "requires": " ".join(name for name in positional + named if name not in defaults),
        "defaults": {name: ast.unparse(value) for name, value in sorted(defaults.items())},
    }


def callables(node):
    """A function itself, or the methods by which a layer is made and called."""
    if isinstance(node, ast.FunctionDef):
        return {node.name: node}
    methods = [each for each in node.body if getattr(each, "name", "") in ("__init__", "forward")]
    return {f"{node.name}.{method.name}": method for method in methods}


def python_package():
    """Read from the source, since most of it cannot be imported without PyTorch."""
    exports = re.search(r"__all__ = (\[.*?\])", (PACKAGE / "__init__.py").read_text(), re.S)
    public = ast.literal_eval(exports[1])
    yield "Python", public
    modules = [ast.parse(path.read_text()) for path in sorted(PACKAGE.glob("*.py"))]
    nodes = [node for module in modules for node in module.body]
    for node in nodes:
        if getattr(node, "name", "") in public:
            for name, function in callables(node).items():
                yield f"Python {name}", signature(function)


def members(value):
    """The names in a JSON document without its values. A list counts as the union of its items."""
    names = set()
    if isinstance(value, list):
        names = names.union(*map(members, value))
    elif isinstance(value, dict):
        for name, inner in value.items():
            names |= {name, *(f"{name}.{member}" for member in members(inner))}
    return names


def outputs(steptune, release):
    space = min((release / "search/spaces").glob("*.csv"))
    run, sweep = release / "h100", ["gemm", "m=8", "n=8", "k=32"]
    for name, words in {
        "compare": [run, run, "--format", "json"],
        "list": ["--json"],
        "replay": [space, "--json"],
        "run": [*sweep, "--dry-run", "--gpu", "h100", "--json"],
        "pick": [run, "--max-error", "1", "-o", "-"],
    }.items():
        yield f"JSON of {name}", sorted(members(json.loads(steptune(name, *words))))


def describe(steptune, release):
    """`steptune` takes the words of a command, and returns its standard output."""
    parts = commands(steptune), catalogue(steptune), c_library(), python_package()
    table = {name: value for part in (*parts, outputs(steptune, release)) for name, value in part}
    return json.loads(json.dumps(table))


def breaks(promised, present, name=""):
    """Members and values may be added, and ranges widened. Everything else must stay."""
    if isinstance(promised, dict) and isinstance(present, dict):
        for member, value in promised.items():
            path = f"{name} {member}".strip()
            if member in present:
                yield from breaks(value, present[member], path)
            else:
                yield f"{path} is gone"
    elif isinstance(promised, list) and isinstance(present, list):
        yield from (f"{name} has lost {value}" for value in promised if value not in present)
    elif not (
        promised == present
        or (name.endswith(" least") and present < promised)
        or (name.endswith(" most") and present > promised)
    ):
        yield f"{name} was {promised!r}, and is {present!r}"
