"""Reads published results, and refuses any that the docs' method does not describe."""

import csv
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from peerlib.steptune import BAD_RESULT, BAD_STATUSES, FORMAT_VERSION, Failure

CARD = "NVIDIA H100 80GB HBM3"
PUBLISHED = Path("results/h100")
LOSSES = "losses.csv"  # all that the training example writes in place of rows
SHARED = "timed beside"  # in the message of a row that had company on the GPU

Group = TypeVar("Group")


def pairs(text: str) -> dict[str, str]:
    return dict(word.split("=", 1) for word in text.split() if "=" in word)


class Row:
    """A line of results.csv. Indexing gives a column, a shape key or a recipe key, or else ""."""

    def __init__(self, cells: dict[str, str]) -> None:
        self.cells = cells | pairs(cells["shape"]) | pairs(cells["recipe"])
        recipe, _, tuning = cells["name"].partition(" precision=")[2].partition(" variant=")
        # Only the keys that were chosen, and are not at their defaults.
        self.recipe, self.tuning = pairs(recipe), pairs(tuning)

    def __getitem__(self, key: str) -> str:
        return self.cells.get(key, "")

    def number(self, key: str) -> float:
        return float(self[key])

    @property
    def is_ok(self) -> bool:
        return self["status"] == "ok"

    @property
    def time_us(self) -> float:
        return self.number("time_us")


class Rows(list[Row]):
    def that(self, holds: Callable[[Row], bool]) -> "Rows":
        return Rows(filter(holds, self))

    def where(self, text: str) -> "Rows":
        """`text` is as in a sweep: "precision=bf16,fp8 layout=nt"."""
        wanted = {key: values.split(",") for key, values in pairs(text).items()}
        return self.that(lambda row: all(row[key] in wanted[key] for key in wanted))

    def by(self, group_of: Callable[[Row], Group]) -> dict[Group, "Rows"]:
        """The groups are in the order of the sweep."""
        groups: dict[Group, Rows] = {}
        for row in self:
            groups.setdefault(group_of(row), Rows()).append(row)
        return groups

    def only(self) -> Row:
        if len(self) != 1:
            raise LookupError(f"one row is wanted, not {[row['name'] for row in self]}")
        return self[0]

    def timed(self) -> "Rows":
        return self.where("status=ok")

    def fastest(self) -> Row:
        return min(self.timed(), key=lambda row: row.time_us)


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, restval=""))


def read_manifest(path: Path) -> Any:
    return json.loads(path.read_bytes())


def check_row(row: Row) -> None:
    if row["format_version"] != str(FORMAT_VERSION):
        raise ValueError(f"{row['name']} is cut short, or of another format_version")
    if row["device"] != CARD:
        raise ValueError(f"{row['name']} is from {row['device']}, not from an {CARD}")
    if row["status"] in BAD_STATUSES:
        raise ValueError(f"{row['name']} is {row['status']}")
    if row.is_ok and row["timer"] != "cupti":
        raise ValueError(f"{row['name']} was timed by {row['timer']}, not by CUPTI")


def check_run(manifest: Any, rows: Rows) -> None:
    if len(rows) != manifest["rows"] or len(rows) < manifest["candidates"]:
        raise ValueError("the run is not complete")
    if manifest["device"]["other_processes"] or rows.that(lambda row: SHARED in row["message"]):
        raise ValueError("another process was using the GPU")
    if unverified := rows.timed().where("verified=no"):
        raise ValueError(f"{unverified[0]['name']} was not verified")


def read_rows(folder: Path) -> Rows:
    """Those of a run, or of its peers."""
    try:
        rows = Rows(map(Row, read_table(folder / "results.csv")))
        for row in rows:
            check_row(row)
        if not rows.timed():
            raise ValueError("no row has a time")
        if folder.name != "peers":
            check_run(read_manifest(folder / "run.json"), rows)
    except FileNotFoundError as error:
        raise Failure(BAD_RESULT, f"{error.filename} is missing") from error
    except KeyError as error:
        raise Failure(BAD_RESULT, f"{folder} lacks {error}") from error
    except ValueError as error:
        raise Failure(BAD_RESULT, f"{folder}: {error}") from error
    return rows


def check_folder(folder: Path) -> None:
    if not (folder / LOSSES).exists():
        read_rows(folder)


class Results:
    """results/h100/. Indexing gives the rows of a folder, such as "attention/peers"."""

    def __init__(self, root: Path) -> None:
        self.folder = root / PUBLISHED

    def __getitem__(self, name: str) -> Rows:
        return read_rows(self.folder / name)

    def manifests(self, name: str = "") -> list[Any]:
        return [read_manifest(path) for path in sorted((self.folder / name).rglob("run.json"))]

    def history(self, name: str) -> str:
        """When it was measured, and how long that took without its peers."""
        manifests = self.manifests(name)
        if not manifests:
            return ""
        seconds, first = sum(each["wall_seconds"] for each in manifests), manifests[0]
        return f": {seconds:.0f} s on {first['started']}, at {first['versions']['commit']}"
