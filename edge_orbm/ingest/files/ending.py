"""A last line with no line end: whole, or cut off where the writer stopped?"""

import re
from typing import Literal

from edge_orbm.ingest.files.layout import split

TAIL = 1 << 18  # bytes at the end of a file that are enough to judge it
ROWS = 20  # that the last is compared with
FEW_ROWS = 5


def judge_last_line(tail: bytes, separator: str) -> Literal["whole", "cut", "doubtful"]:
    """By the rows above it. A cut number is still a number, so only its looks can tell."""
    if tail.endswith((b"\n", b"\r", b"\x1a")):
        return "whole"
    lines = [line.decode(errors="replace") for line in tail.splitlines()[-ROWS - 1 :]]
    rows = list(split(lines, separator))
    if len(rows) < 2 or rows[-1][0] < len(lines) - 1:  # the last line is blank, or ends a cell
        return "whole"
    if lines[-1].count('"') % 2:
        return "cut"
    *above, last = (row for _, row in rows)
    if len(last) < min(map(len, above)):
        return "cut"
    cells = [cell for row in above if len(row) == len(last) and (cell := row[-1].strip())]
    if len(cells) < FEW_ROWS or tail.endswith(b'"'):
        return "whole"
    if _lacks_decimals(last[-1], cells):
        return "cut"
    is_short = len(last[-1].strip()) < min(map(len, cells))
    return "doubtful" if is_short and len(cells) == ROWS else "whole"


def _lacks_decimals(cell: str, above: list[str]) -> bool:
    """Whether a number has fewer decimals than its column is padded to, as 1.5 below 2.50."""
    places = {_decimals(each) for each in above}
    padded = len(places) == 1 and any(each.endswith("0") for each in above)
    return padded and 0 <= _decimals(cell) < min(places)


def _decimals(cell: str) -> int:
    number = re.fullmatch(r"[-+]?\d+[.,]?(\d*)", cell)
    return len(number[1]) if number else -1
