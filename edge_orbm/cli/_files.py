"""The options and checks of the commands that read recordings."""

import codecs
import functools
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from edge_orbm.cli._models import importing
from edge_orbm.cli._terminal import printable
from edge_orbm.errors import InputError

Command = Callable[..., Any]

SUFFIXES = (".csv", ".tsv", ".tab", ".dat", ".parquet", ".pq", ".jsonl", ".ndjson", ".mat")
PIPE_FOLDER = "edge-orbm-pipe-"

files_argument = click.argument(
    "paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)


def _separator(text: str) -> str:
    mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(mark.encode()) != 1 or mark in '"\r\n':
        raise ValueError("give one ASCII character, tab or space")
    return mark


def _encoding(text: str) -> str:
    try:
        "a".encode(text)
    except LookupError:
        raise ValueError(f"{text} is not a text encoding") from None
    return codecs.lookup(text).name


_OPTIONS: dict[str, dict[str, Any]] = {
    "ignore": {
        "metavar": "COLUMN",
        "multiple": True,
        "help": "Leave this column out; * is a wildcard. Repeatable.",
    },
    "time": {"metavar": "COLUMN", "help": "The time column, if it is not found."},
    "dates": {"type": click.Choice(["day-first", "month-first"]), "help": "Settles 01/02/2024."},
    "decimal": {"type": click.Choice([".", ","]), "help": "Settles 1,234."},
    "separator": {"type": _separator, "metavar": "CHAR", "help": "If it is not found."},
    "encoding": {"type": _encoding, "metavar": "NAME", "help": "Such as cp1251 or shift_jis."},
}


def read_options(command: Command) -> Command:
    """Add the options that say how to read a file, and pass them as `reading`."""

    @functools.wraps(command)
    def gather(**options: Any) -> Any:
        with importing():
            from edge_orbm.ingest.files import ReadOptions

        reading = ReadOptions(**{name: options.pop(name) for name in _OPTIONS})
        return command(reading=reading, **options)

    for name, details in reversed(_OPTIONS.items()):
        click.option(f"--{name}", **details)(gather)
    return gather


def is_recording(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(SUFFIXES)


def find_recordings(paths: Iterable[Path]) -> list[Path]:
    """`paths`, with each folder replaced by the recordings in and below it, sorted by name."""
    found = []
    for path in paths:
        if not path.is_dir():
            is_stream = str(path) == "-" or path.is_fifo()
            found.append(_saved(path) if is_stream else path)
            continue
        inside = [
            file
            for file in sorted(path.rglob("*"))
            if (is_recording(file) or (file.suffix == ".txt" and not _is_prose(file)))
            and not file.is_dir()
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        ]
        if not inside:
            raise InputError(f"{path} holds no recordings ({' '.join(SUFFIXES)} .txt)")
        found += inside
    return found


def _saved(stream: Path) -> Path:
    """A pipe's content in a temporary file, since a recording is read more than once."""
    folder = click.get_current_context().with_resource(TemporaryDirectory(prefix=PIPE_FOLDER))
    copy = Path(folder, "stdin" if str(stream) == "-" else stream.name)
    with click.open_file(stream, "rb") as source, copy.open("wb") as target:
        shutil.copyfileobj(source, target)
    return copy


def _is_prose(file: Path) -> bool:
    return file.stem.lower() in ("readme", "license", "notes")


def refuse_overwrite(output: Path | None, inputs: Iterable[Path]) -> None:
    if output and output.exists() and any(p.exists() and output.samefile(p) for p in inputs):
        raise InputError(f"{output} is also an input: give -o another name")


class Notes:
    """Says on standard error what was made of files, each remark once."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def say(self, path: Path, notes: Iterable[str]) -> None:
        shown = path.name if path.parent.name.startswith(PIPE_FOLDER) else path
        for note in notes:
            if note not in self._said:
                self._said.add(note)
                click.echo(printable(f"{shown}: {note}"), err=True)
