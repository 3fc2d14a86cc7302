"""InfluxDB line protocol."""

import re

from edge_orbm.ingest.formats.base import Decoded, Origin, Reading, gather
from edge_orbm.ingest.formats.gateways import series
from edge_orbm.ingest.unused import Unused

# Every repeat is possessive, so that damaged input cannot make the match backtrack.
NAME = r"(?:[^\\,= \n]++|\\.)++"
TEXT = r'"(?:[^"\\]++|\\[\s\S])*+"'
NUMBER = r"[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++|[iu])?+"
VALUE = rf"{NUMBER}|{TEXT}|true|True|TRUE|false|False|FALSE|[tTfF]"
PAIR = rf"{NAME}=(?:{VALUE})"
LINE = re.compile(
    rf"(?P<name>(?:[^\\, \n]++|\\.)++)(?P<tags>(?:,{NAME}={NAME})*+)"
    rf" ++(?P<fields>{PAIR}(?:,{PAIR})*+)(?: ++(?P<time>-?[0-9]{{1,20}}))?[ \t\r]*+(?:\n|\Z)"
)
BLANK = re.compile(r"(?:\s++|#.*+)*+")
TAG, FIELD = re.compile(f"({NAME})=({NAME})"), re.compile(f"({NAME})=({VALUE})")
ESCAPE = re.compile(r"\\([,= ])")


def lines(payload: bytes, origin: Origin) -> Decoded:
    text, at = payload.decode("utf-8-sig"), 0
    origin.limit(range(text.count("\n")))
    readings: list[Reading] = []
    damaged: list[str] = []
    while (blank := BLANK.match(text, at)) and blank.end() < len(text):
        line = LINE.match(text, blank.end())
        if not line:
            damaged.append(text[blank.end() : blank.end() + 60].partition("\n")[0])
            at = text.find("\n", blank.end()) + 1 or len(text)
            continue
        origin.limit(range(line[0].count(",")))
        tags = {_plain(key): _plain(value) for key, value in TAG.findall(line["tags"])}
        fields = {_plain(key): _value(value) for key, value in FIELD.findall(line["fields"])}
        readings.append(series(_plain(line["name"]), tags, fields, line["time"], origin))
        at = line.end()
    problems = [Unused("unreadable", f"not line protocol: {line!r}") for line in damaged[:1]]
    return [*gather(readings), *problems]


def _plain(text: str) -> str:
    return ESCAPE.sub(r"\1", text) if "\\" in text else text


def _value(text: str) -> float | str:
    if text[0] == '"':
        return text  # with its quotes, so that it stays text
    return text[0] in "tT" if text[0] in "tTfF" else float(text.rstrip("iu"))
