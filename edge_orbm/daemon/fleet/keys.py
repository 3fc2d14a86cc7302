"""Ed25519 keys in the PEM files that OpenSSL reads and writes."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from edge_orbm.atomic import write_atomically
from edge_orbm.errors import InputError

MAX_BYTES = 1 << 16

Key = TypeVar("Key")


def create(path: Path) -> Path:
    """Write a private key that only its owner can read. Returns the path of its public key."""
    public_path = path.with_name(f"{path.name}.pub")
    for taken in filter(Path.exists, (path, public_path)):
        raise InputError(f"{taken} exists, and a key is never replaced: choose another name")
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    public = key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    write_atomically(path, private, 0o600)
    write_atomically(public_path, public)
    return public_path


def read_private(path: Path) -> Ed25519PrivateKey:
    wanted = "private key in PEM with no passphrase, such as `publish --new-key` writes"
    return _read(path, lambda data: pem.load_pem_private_key(data, None), Ed25519PrivateKey, wanted)  # type: ignore[type-abstract]


def read_public(path: Path) -> Ed25519PublicKey:
    wanted = "public key in PEM, such as the .pub file that `publish --new-key` writes"
    return _read(path, pem.load_pem_public_key, Ed25519PublicKey, wanted)  # type: ignore[type-abstract]


def _read(path: Path, parse: Callable[[bytes], object], kind: type[Key], wanted: str) -> Key:
    with path.open("rb") as file:
        try:
            key = parse(file.read(MAX_BYTES))
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
    if not isinstance(key, kind):
        raise InputError(f"{path} is not an Ed25519 {wanted}")
    return key
