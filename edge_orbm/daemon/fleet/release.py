"""A model as it travels: `MAGIC`, a signature, and then the `Release` in MessagePack.

The signature covers all but itself, and nothing is parsed until it has been verified.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from edge_orbm.daemon.runner import LISTENED_BYTES
from edge_orbm.errors import InputError
from edge_orbm.runtime import Runtime, unpack_vectors

MAGIC = b"edge-orbm model\n"
BODY = len(MAGIC) + 64
FORMAT = 1
MAX_BYTES = LISTENED_BYTES

# For each kind of model that can be followed: the outputs that a follower reads. The test vectors
# must hold the first.
OUTPUTS = {
    "Monitor": ("score", "alarm", "expected", "share", "status", "next_state"),
    "Classifier": ("class_index", "probabilities"),
}


class Refused(InputError):
    """Why a model is not used, worded to follow "it"."""


class Release(msgspec.Struct, frozen=True):
    group: str
    version: int
    graph: bytes  # an .onnx file
    vectors: bytes  # an .npz file


def topic(group: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,64}", group):
        raise InputError(f"the group {group!r} must be up to 64 letters, digits, '.', '-' or '_'")
    return f"orbm/model/{group}"


def sign(release: Release, key: Ed25519PrivateKey) -> bytes:
    body = msgspec.msgpack.encode((FORMAT, release))
    return MAGIC + key.sign(MAGIC + body) + body


def verify(payload: bytes, keys: Iterable[Ed25519PublicKey], group: str) -> Release:
    """The release, if one of `keys` signed it for `group`."""
    if len(payload) > MAX_BYTES:
        raise Refused(f"is over {MAX_BYTES >> 20} MiB")
    if not payload.startswith(MAGIC):
        raise Refused("is not signed")
    if not any(_signed_by(key, payload) for key in keys):
        raise Refused("was altered, or signed with a key that is not trusted")
    release = unpack(payload)
    if release.group != group:
        raise Refused(f"is meant for the group {release.group!r}, not {group!r}")
    return release


def unpack(payload: bytes) -> Release:
    """The release in a payload that has been verified."""
    try:
        form, body = msgspec.msgpack.decode(payload[BODY:], type=tuple[int, msgspec.Raw])
        if form > FORMAT:
            raise Refused(f"has format {form}, and this edge-orbm reads up to {FORMAT}: upgrade it")
        return msgspec.msgpack.decode(body, type=Release)
    except msgspec.DecodeError as error:
        raise Refused(f"is malformed: {error}") from None


def rehearse(release: Release) -> None:
    """Refuse a release that a follower cannot serve, or that fails its test vectors here."""
    try:
        runtime, answers = Runtime(release.graph), unpack_vectors(release.vectors)
        _check_contract(runtime)
        if not len(answers.get(OUTPUTS[runtime.metadata["kind"]][0], ())):
            raise Refused("has no test vectors for its kind of model")
        problem = runtime.disagreement(answers.pop("x"), answers)
    except Refused:
        raise
    except Exception as error:  # onnxruntime's errors have no other base class
        raise Refused(f"cannot be run: {' '.join(str(error).split()):.200}") from None
    if problem:
        raise Refused(f"fails its test vectors: {problem}")


def _check_contract(runtime: Runtime) -> None:
    kind = runtime.metadata.get("kind")
    if kind not in OUTPUTS or not set(OUTPUTS[kind]) <= set(runtime.outputs):
        raise Refused("is not an exported Monitor or Classifier")
    if len(runtime.metadata.get("channels") or ()) != runtime.widths["x"]:
        raise Refused("does not name its channels, so no message could be matched to it")


def _signed_by(key: Ed25519PublicKey, payload: bytes) -> bool:
    with suppress(InvalidSignature):
        key.verify(payload[len(MAGIC) : BODY], MAGIC + payload[BODY:])
        return True
    return False
