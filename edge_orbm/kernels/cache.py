"""Compiled kernels on disk, in a form that survives edits, power cuts and read-only disks.

Numba's own cache misses an edit to a callee in another file, refuses to start without a writable
folder, and crashes on a damaged file. This one names each file by all the source that went into
it, checks it before use, and treats any trouble as a miss.
"""

import hashlib
import logging
import os
import pickle
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, serialize

from edge_orbm.atomic import write_atomically

log = logging.getLogger("edge_orbm")

_DIGEST_BYTES = hashlib.sha256().digest_size


class KernelCache(caching.NullCache):
    def __init__(self, function: Any) -> None:
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            stored = self._path(sig, target_context.codegen()).read_bytes()
        except OSError:
            stored = b""
        digest, body = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if digest != hashlib.sha256(body).digest():
            _say_compiling()
            return None
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(body))

    def save_overload(self, sig: Any, cres: Any) -> None:
        body = serialize.dumps(cres._reduce())
        path = self._path(sig, cres.codegen)
        with suppress(OSError):  # it is compiled again at the next start
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, hashlib.sha256(body).digest() + body)

    def _path(self, sig: Any, codegen: Any) -> Path:
        key = (_source_digest(), sig, codegen.magic_tuple(), numba.__version__, sys.version)
        return folder() / f"{self._name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"


def folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("edge-orbm"))


@cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()


@cache
def _say_compiling() -> None:
    log.warning("Compiling kernels for this processor, once; they are kept in %s", folder())
