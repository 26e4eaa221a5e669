"""The figures in the README and the docs. Each stands between two lines of a page:

<!-- figure: NAME -->
<!-- end of figure -->
"""

import re
from functools import partial
from pathlib import Path

from peerlib.steptune import BAD_INPUT, BAD_RESULT, Failure

from publishlib.figures import FIGURES
from publishlib.results import Results

START, END = "<!-- figure: ", "<!-- end of figure -->"
FIGURE = re.compile(rf"^{START}(\S+) -->\n(?:(?!{START}).*\n)*?{END}$", re.MULTILINE)
MARKER = re.compile(rf"^(?:{START}|{END})", re.MULTILINE)


def draw(page: Path, results: Results, place: re.Match[str]) -> str:
    name = place[1]
    if name not in FIGURES:
        raise Failure(BAD_INPUT, f"{page} asks for the figure {name}, and there is none")
    try:
        text = FIGURES[name](results)
    except (LookupError, ValueError) as error:
        raise Failure(BAD_RESULT, f"the results do not suit the figure {name}: {error}") from error
    return "\n\n".join(filter(None, [f"{START}{name} -->", text, END]))


def outdated(root: Path) -> dict[Path, str]:
    """The pages that differ from the results, each with the text that it should have."""
    changes = {}
    for page in [root / "README.md", *sorted(root.glob("docs/*.md"))]:
        old = page.read_text(encoding="utf-8")
        new, count = FIGURE.subn(partial(draw, page, Results(root)), old)
        if len(MARKER.findall(old)) != 2 * count:
            raise Failure(BAD_INPUT, f"{page} has a figure that lacks one of its two markers")
        if new != old:
            changes[page] = new
    return changes


def replace_file(path: Path, contents: bytes) -> None:
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.write_bytes(contents)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
