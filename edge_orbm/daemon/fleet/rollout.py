"""Both ends of a rollout: sending a release, and deciding whether to take one up."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from edge_orbm.broker import Broker, BrokerError, Publisher, listen
from edge_orbm.daemon.config import Config
from edge_orbm.daemon.fleet.follower import Follower, serve
from edge_orbm.daemon.fleet.release import Refused, Release, rehearse, sign, topic, verify
from edge_orbm.daemon.runner import Daemon
from edge_orbm.errors import InputError

LOOK_SECONDS = 1.0  # for the broker to hand over what it retains

log = logging.getLogger(__name__)


def publish(
    broker: Broker,
    key: Ed25519PrivateKey,
    group: str,
    graph: bytes,
    vectors: bytes,
    version: int | None = None,
) -> Release:
    """Sign a model, try it as a follower would, and leave it with the broker for the group."""
    keys = [key.public_key()]
    present = _retained_version(broker, keys, group)
    if version is not None and version <= present:
        raise InputError(f"the group {group!r} already has version {present}: give a higher one")
    release = Release(group, version or max(int(time.time()), present + 1), graph, vectors)
    payload = sign(release, key)
    try:
        rehearse(verify(payload, keys, group))
    except Refused as refusal:
        raise InputError(f"followers would refuse the model: it {refusal}") from None
    with Publisher(broker) as publisher:
        publisher.publish(topic(group), payload, retain=True)
    return release


def _retained_version(broker: Broker, keys: Sequence[Ed25519PublicKey], group: str) -> int:
    with suppress(Refused, BrokerError):  # a login that may only write is no reason to stop
        for message in listen(broker, [topic(group)], LOOK_SECONDS):
            return verify(bytes(message.payload), keys, group).version
    return 0


class Following:
    """A daemon that runs the newest sound release of its group."""

    def __init__(self, config: Config, keys: Sequence[Ed25519PublicKey], group: str) -> None:
        self._keys, self._group = keys, group
        self.daemon = Daemon(config, Follower, {topic(group): self.consider}, kind="follow")
        self.daemon.facts |= {"model": None, "models_refused": 0, "refusal": None}
        if not (kept := self.daemon.engine.settings.model):
            log.info("Waiting for a model on %s", topic(group))
            self.daemon.configure(None)
            return
        try:
            verify(kept, keys, group)
        except Refused as refusal:
            cure = "to change the group or drop a key, use a new state directory"
            raise InputError(f"the model kept in {config.state} {refusal}: {cure}") from None
        self._adopt(kept)

    def consider(self, payload: bytes) -> None:
        present, facts = self.daemon.engine.settings.model, self.daemon.facts
        if not payload or payload == present:  # the topic was cleared, or is repeated
            return
        try:
            release = verify(payload, self._keys, self._group)
            if present and release.version <= (running := serve(present).version):
                raise Refused(f"has version {release.version}, which is not newer than {running}")
            rehearse(release)
        except Refused as refusal:
            facts["models_refused"] += 1
            facts["refusal"] = f"the model {refusal}"
            log.error("Refused a model: it %s", refusal)
        else:
            self._adopt(payload)

    def _adopt(self, payload: bytes) -> None:
        about = serve(payload).about
        self.daemon.configure(payload)
        self.daemon.facts |= {"model": about, "refusal": None}
        log.info("Running version %(version)d of %(group)s, a %(kind)s", about)
