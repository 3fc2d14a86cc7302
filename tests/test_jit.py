"""How kernels are compiled and kept."""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numba.core.errors import NumbaError
from numba.core.registry import CPUDispatcher

from edge_orbm import kernels
from edge_orbm.kernels.jit import kernel

SCRIPT = """
import numpy as np
from edge_orbm.kernels.jit import kernel
from edge_orbm.kernels.lanes import blocks, fill, total

@kernel
def add_up(values):
    sums = fill(0)
    for c in blocks(len(values)):
        sums += values[c]
    return total(sums)

assert add_up(np.ones(32, np.float32)) == 32
"""


def test_no_kernel_can_allocate():
    root = Path(kernels.__file__).parent
    names = [".".join(p.relative_to(root).with_suffix("").parts) for p in root.rglob("[a-z]*.py")]
    modules = [import_module(f"{kernels.__name__}.{name}") for name in names]
    compiled = {f for m in modules for f in vars(m).values() if isinstance(f, CPUDispatcher)}
    assert len(compiled) > 50
    assert all(function.targetoptions["_nrt"] is False for function in compiled)
    with pytest.raises((NumbaError, RuntimeError), match="NRT"):
        kernel(lambda n: np.zeros(n)[0])(3)


def compiles(cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    return b"Compiling" in done.stderr


def test_the_cache_is_used_and_survives_damage(tmp_path):
    assert [compiles(tmp_path), compiles(tmp_path)] == [True, False]
    (stored,) = tmp_path.iterdir()
    content = stored.read_bytes()
    stored.write_bytes(content[:1000] + bytes(500) + content[1500:])
    assert [compiles(tmp_path), compiles(tmp_path)] == [True, False]


def test_it_runs_with_nowhere_to_write(tmp_path):
    (tmp_path / "file").touch()
    assert compiles(tmp_path / "file" / "cache")
