"""Column names, and how they match the names that a model or a user gives."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from edge_orbm.errors import InputError


def fold(name: str) -> str:
    """`name` without its case and spacing."""
    return re.sub(r"[\s_]|(?<=\w)-(?=\w)", "", unicodedata.normalize("NFKC", name).casefold())


def literal(name: str) -> str:
    """Polars takes * and ^...$ for patterns, so a column of such a name gets brackets."""
    return f"[{name}]" if re.fullmatch(r"\*|\^.*\$", name) else name


def distinct(header: Iterable[str]) -> dict[str, str]:
    """A name of its own for each column -> its name in the header: a, a_2, column_3."""
    names: dict[str, str] = {}
    for position, written in enumerate((cell.strip() for cell in header), 1):
        name = stem = literal(written) or f"column_{position}"
        copy = 1
        while name in names:
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = written
    return names


def match(wanted: Sequence[str], columns: dict[str, str]) -> dict[str, str]:
    """Each wanted name that the file has -> its column. `columns` is as `distinct` gives it."""
    found = {name: name for name in wanted if name in columns}
    spare: dict[str, list[str]] = {}
    for column in columns:
        if column not in found:
            spare.setdefault(fold(column), []).append(column)
    for name in wanted:
        if name not in found and (alike := spare.pop(fold(name), None)):
            if len(alike) > 1:
                raise InputError(f"columns {listing(alike)} all match {name}: --ignore all but one")
            found[name] = alike[0]
    return found


def listing(names: Iterable[str], most: int = 40) -> str:
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
