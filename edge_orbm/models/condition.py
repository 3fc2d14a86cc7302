"""The condition under which an asset counts as running, such as `rpm > 500`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_orbm.errors import InputError

_FORM = re.compile(r"(.*[^<>=!])([<>=!]=|[<>])\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")
_MAX_LENGTH = 1000


class Condition(NamedTuple):
    """Met when the channel is inside the closed range or, without `inside`, when it is not."""

    channel: int
    low: float
    high: float
    inside: bool


ALWAYS = Condition(-1, -np.inf, np.inf, True)


def parse_condition(text: str, channels: Sequence[str]) -> Condition:
    form = _FORM.fullmatch(text) if isinstance(text, str) and len(text) <= _MAX_LENGTH else None
    if not form:
        raise InputError(
            f"running must be a channel, one of > >= < <= == != and a number, such as "
            f"'rpm > 500', not {text!r:.80}"
        )
    name, sign = form[1].strip(), form[2]
    if name not in channels:
        raise InputError(f"the condition {text!r} names {name!r}, which is not a channel")
    with np.errstate(over="ignore"):
        value = float(np.float32(form[3]))  # as a reading of that value would be stored
    low = -np.inf if sign in ("<=", ">") else value
    high = np.inf if sign in (">=", "<") else value
    return Condition(channels.index(name), low, high, inside=sign in ("<=", ">=", "=="))
