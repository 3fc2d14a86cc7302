"""Where a broker is, and how to log in to it."""

import os
import ssl
from pathlib import Path
from typing import Literal
from urllib.parse import SplitResult, unquote, urlsplit

import msgspec

from edge_orbm.errors import InputError

PASSWORD_VARIABLE = "EDGE_ORBM_PASSWORD"
PORTS = {"mqtt": 1883, "mqtts": 8883}


class Broker(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The password itself is never a setting."""

    url: str = "mqtt://localhost:1883"
    username: str | None = None
    password_file: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    protocol: Literal["auto", "5", "3.1.1"] = "auto"

    def __post_init__(self) -> None:
        if ":" in self.url.split("://", 1)[-1].rpartition("@")[0]:
            raise InputError(
                "a password in the broker's URL would show in logs and the process list: "
                f"put it in a password file or in {PASSWORD_VARIABLE}"
            )
        try:
            scheme, (host, _) = self._parts.scheme, self.address
            extras = self._parts.path.strip("/") or self._parts.query or self._parts.fragment
            valid = scheme in PORTS and host.encode("idna") and not extras
        except ValueError:
            valid = False
        if not valid:  # not quoted, since a password may be what is wrong with it
            raise InputError("the broker's URL is not like mqtt://host:1883 or mqtts://host:8883")
        if scheme == "mqtt" and (self.ca_file or self.cert_file or self.key_file):
            raise InputError("certificates need TLS: start the broker's URL with mqtts://")
        if self.key_file and not self.cert_file:
            raise InputError("a key file needs its certificate file")
        if self.password_file and not (self.username or self._parts.username):
            raise InputError("a password file needs a username")

    @property
    def _parts(self) -> SplitResult:
        return urlsplit(self.url if "://" in self.url else f"mqtt://{self.url}")

    @property
    def address(self) -> tuple[str, int]:
        return self._parts.hostname or "", self._parts.port or PORTS.get(self._parts.scheme, 0)

    def check(self) -> None:
        """Raise now if a file that it names cannot be used."""
        self.login()
        self.tls()

    def login(self) -> tuple[str | None, str | None]:
        """The username and the password, read anew so that a changed file takes effect."""
        username = self.username or unquote(self._parts.username or "") or None
        if not self.password_file:
            return username, os.environ.get(PASSWORD_VARIABLE)
        try:
            return username, Path(self.password_file).read_text("utf-8-sig").rstrip("\r\n")
        except UnicodeError:
            raise InputError(f"{self.password_file} is not UTF-8 text") from None

    def tls(self) -> ssl.SSLContext | None:
        """A context that verifies the broker's certificate and name, if the URL asks for TLS."""
        if self._parts.scheme != "mqtts":
            return None
        reading = self.ca_file
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                reading = " with ".join(filter(None, [self.cert_file, self.key_file]))
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError as error:
            raise InputError(f"cannot use {reading} for TLS: {error.strerror}") from None
        return context
