"""InfluxDB line protocol."""

import re

from edge_orbm.ingest.formats.base import DECIMAL, Decoded, Origin, Reading, gather
from edge_orbm.ingest.formats.gateways import series
from edge_orbm.ingest.unused import Unused

# Every repeat is possessive, so that damaged input cannot make the match backtrack.
NAME = r"(?:[^\\,= \n]++|\\.)++"
VALUE = r'"(?:[^"\\]++|\\[\s\S])*+"|[^,\s"]++'
PAIR = rf"{NAME}=(?:{VALUE})"
LINE = re.compile(
    rf"(?P<name>(?:[^\\, \n]++|\\.)++)(?P<tags>(?:,{NAME}={NAME})*+)"
    rf" ++(?P<fields>{PAIR}(?:,{PAIR})*+)(?: ++(?P<time>-?[0-9]{{1,20}}))?[ \t\r]*+(?:\n|\Z)"
)
BLANK = re.compile(r"(?:\s++|#.*+)*+")
TAG, FIELD = re.compile(f"({NAME})=({NAME})"), re.compile(f"({NAME})=({VALUE})")
ESCAPE = re.compile(r"\\([,= ])")

BOOLEANS = {
    **dict.fromkeys(["t", "T", "true", "True", "TRUE"], 1.0),
    **dict.fromkeys(["f", "F", "false", "False", "FALSE"], 0.0),
}


def lines(payload: bytes, origin: Origin) -> Decoded:
    text, at = payload.decode("utf-8-sig"), 0
    readings: list[Reading] = []
    while (blank := BLANK.match(text, at)) and blank.end() < len(text):
        line = LINE.match(text, blank.end())
        if not line:
            raise Unused("unreadable", f"not line protocol: {text[blank.end() :][:60]!r}")
        tags = {_plain(key): _plain(value) for key, value in TAG.findall(line["tags"])}
        fields = {_plain(key): _value(value) for key, value in FIELD.findall(line["fields"])}
        readings.append(series(_plain(line["name"]), tags, origin.time(line["time"]), fields))
        origin.limit(readings)
        at = line.end()
    return gather(readings)


def _plain(text: str) -> str:
    return ESCAPE.sub(r"\1", text) if "\\" in text else text


def _value(text: str) -> float | str:
    if DECIMAL.fullmatch(digits := text.rstrip("iu")):
        return float(digits)
    if text in BOOLEANS:
        return BOOLEANS[text]
    if text.startswith('"'):
        return text  # with its quotes, so that it stays text
    raise Unused("unreadable", f"{text[:40]!r} is not a line protocol value")
