"""Payload formats. A decoder turns one message into readings, and knows nothing of rows."""

from edge_orbm.ingest.formats import gateways, influx, plain
from edge_orbm.ingest.formats.base import Decoder

# Sparkplug keeps state between messages, so each `Intake` has a decoder of its own for it.
DECODERS: dict[str, Decoder] = {
    "json": plain.objects,
    "bare": plain.bare,
    "status": plain.status,
    "telegraf": gateways.telegraf,
    "kepware": gateways.kepware,
    "neuron": gateways.neuron,
    "thin-edge": gateways.thin_edge,
    "senml": gateways.senml,
    "tasmota": gateways.tasmota,
    "influx": influx.lines,
}
