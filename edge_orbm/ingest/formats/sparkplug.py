"""Sparkplug B 3.0. Data means nothing without the birth before it, so this decoder has state."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from edge_orbm.ingest.formats.base import Death, Decoded, Origin, Reading, gather
from edge_orbm.ingest.unused import Unused

NAMESPACE = "spBv1.0"
LEVELS = {"NBIRTH": 4, "NDATA": 4, "NDEATH": 4, "DBIRTH": 5, "DDATA": 5, "DDEATH": 5}
SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
NUMERIC = range(1, 12)  # the integers, Float, Double and Boolean
CONTROLS = ("bdSeq", "Node Control/", "Device Control/", "Properties/")
GOOD = 192
REBIRTH_EVERY = 30.0  # seconds between requests to a node
MAX_METRICS = 20_000  # in one birth


class Birth(msgspec.Struct):
    types: dict[str, int] = {}
    aliases: dict[int, str] = {}


class Node(msgspec.Struct):
    session: int | None = None  # bdSeq
    seq: int | None = None
    births: dict[str, Birth] = {}  # by device; the node's own is under ""
    asked: float | None = None


class Sparkplug(msgspec.Struct):
    nodes: dict[str, Node] = {}  # by the topic of the node's commands
    lost: set[str] = set()  # nodes to ask for a rebirth
    births: int = 0

    def __call__(self, payload: bytes, origin: Origin) -> Decoded:
        levels = origin.topic.split("/")
        if levels[1:2] == ["STATE"] or levels[2:3] in (["NCMD"], ["DCMD"]):
            raise Unused("not-data", "a Sparkplug command, or a host's state")
        if len(levels) < 4 or LEVELS.get(levels[2]) != len(levels):
            raise Unused("unreadable", "not a Sparkplug B topic")
        space, group, kind, edge, device = [*levels, ""][:5]
        message, address = _parse(payload), f"{space}/{group}/NCMD/{edge}"
        origin.limit(message.metrics)
        if address not in self.nodes and len(self.nodes) >= origin.limits.assets:
            raise Unused("too-many-assets", f"more than {len(self.nodes)} Sparkplug nodes")
        node = self.nodes.setdefault(address, Node())

        if kind == "NDEATH":
            session = _session(message)
            stale = None not in (session, node.session) and session != node.session
            return [] if stale else self._bury(node, levels, list(node.births))
        skipped = kind != "NBIRTH" and node.seq is not None and message.seq != (node.seq + 1) % 256
        node.seq = message.seq if message.HasField("seq") else None
        if skipped and origin.input.rebirth:
            self.lost.add(address)
        if kind == "DDEATH":
            return self._bury(node, levels, [device])
        deaths: list[Death] = []
        if kind == "NBIRTH":  # its devices are gone until their own births
            deaths = self._bury(node, levels, [name for name in node.births if name])
            node.session = _session(message)
            self.lost.discard(address)
        if kind.endswith("BIRTH"):
            self._remember(node, device, message, origin)
        elif device not in node.births and origin.input.rebirth:
            self.lost.add(address)

        asset = ".".join(filter(None, [group, edge, device]))
        try:
            birth = node.births.get(device) or Birth()
            return [*deaths, *_readings(message, birth, kind.endswith("BIRTH"), asset, origin)]
        except Unused as problem:
            if problem.reason == "no-birth" and origin.input.rebirth:
                self.lost.add(address)
            raise

    def requests(self, now: float) -> list[tuple[str, bytes]]:
        """Rebirth requests for the nodes that we have lost track of."""
        from edge_orbm.ingest.formats.sparkplug_schema import Payload

        requests = []
        for address in sorted(self.lost):
            node = self.nodes[address]
            if node.asked is None or abs(now - node.asked) >= REBIRTH_EVERY:
                node.asked = now
                command = Payload(timestamp=max(0, round(now * 1000)))
                command.metrics.add(name=b"Node Control/Rebirth", datatype=11, boolean_value=True)
                requests.append((address, command.SerializeToString()))
                self.lost.discard(address)
        return requests

    def _remember(self, node: Node, device: str, message: Any, origin: Origin) -> None:
        if device not in node.births and self.births >= 2 * origin.limits.assets:
            raise Unused("too-many-assets", f"more than {self.births} Sparkplug births")
        birth = Birth()
        for name, metric in _leaves(message.metrics, birth, "", origin.limits.depth):
            birth.types[name] = metric.datatype
            if metric.HasField("alias"):
                birth.aliases[metric.alias] = name
        if len(birth.types) > MAX_METRICS:
            raise Unused("too-many-channels", f"more than {MAX_METRICS} metrics in a birth")
        self.births += device not in node.births
        node.births[device] = birth

    def _bury(self, node: Node, levels: list[str], devices: list[str]) -> list[Death]:
        space, group, _, edge = levels[:4]
        deaths = []
        for device in devices:
            self.births -= device in node.births
            birth = node.births.pop(device, None)
            path = [edge, device] if device else [edge]
            topic = "/".join([space, group, "DDATA" if device else "NDATA", *path])
            deaths.append(Death(topic, ".".join([group, *path]), birth and list(birth.types)))
        return deaths


def _parse(payload: bytes) -> Any:
    from google.protobuf.message import DecodeError

    from edge_orbm.ingest.formats.sparkplug_schema import Payload

    try:
        return Payload.FromString(payload)
    except DecodeError:
        raise Unused("unreadable", "not a Sparkplug B payload") from None


def _session(message: Any) -> int | None:
    return next((m.long_value or m.int_value for m in message.metrics if m.name == b"bdSeq"), None)


def _leaves(metrics: Iterable[Any], birth: Birth, prefix: str, depth: int) -> Iterator[Any]:
    """Each metric after its full name, and after a template its members."""
    if not depth or len(prefix) > 1000:
        raise Unused("too-deep", "templates are nested too deep")
    for metric in metrics:
        name: str | None
        if given := metric.name:
            name = prefix + given.decode()
        elif (name := birth.aliases.get(metric.alias)) is None:
            raise Unused("no-birth", f"no birth has named alias {metric.alias}; see `rebirth`")
        yield name, metric
        if metric.HasField("template_value") and not metric.template_value.is_definition:
            yield from _leaves(metric.template_value.metrics, birth, f"{name}/", depth - 1)


def _readings(message: Any, birth: Birth, is_birth: bool, asset: str, origin: Origin) -> Decoded:
    readings: list[Reading] = []
    sent, latest, values = message.timestamp, None, dict[str, Any]()
    for name, metric in _leaves(message.metrics, birth, "", origin.limits.depth):
        field = metric.WhichOneof("value")
        datatype = birth.types.get(name) or metric.datatype
        numeric = datatype in NUMERIC if datatype else field
        if not numeric or field == "template_value" or name.startswith(CONTROLS):
            continue
        if not datatype and field in ("int_value", "long_value"):
            raise Unused("no-birth", f"no birth has given the type of {name}; see `rebirth`")
        value = None if metric.is_null or not field or _bad(metric) else getattr(metric, field)
        if type(value) is int and (bits := SIGNED_BITS.get(datatype)):
            sign = 1 << bits - 1
            value = (value & sign - 1) - (value & sign)
        # A birth is the state when it was sent, however long ago each value last changed.
        historical = metric.is_historical
        stamp = (is_birth and not historical and sent) or metric.timestamp or sent
        if (stamp, historical) != latest or name in values:
            latest, values = (stamp, historical), {}
            readings.append(
                Reading(origin.time(stamp or None), values, asset, historical=historical)
            )
        values[name] = value
    return gather(readings)


def _bad(metric: Any) -> bool:
    if not metric.HasField("properties"):
        return False
    pairs = zip(metric.properties.keys, metric.properties.values, strict=False)
    return any(
        k == b"Quality" and v.HasField("int_value") and v.int_value != GOOD for k, v in pairs
    )
