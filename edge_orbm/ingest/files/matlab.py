"""Reads a DASHlink file in a process of its own, because a damaged one can crash SciPy."""

import io
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_orbm.errors import InputError


def read_parameters(path: Path) -> dict[str, tuple[NDArray[np.float64], float]]:
    """Each parameter's samples, and their rate in Hz."""
    import_module("scipy")  # so that its absence is not blamed on the file
    done = subprocess.run([sys.executable, "-P", __file__, path], capture_output=True, check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"it is not a readable MATLAB 5 file ({cause or 'it crashed SciPy'})")
    arrays = np.load(io.BytesIO(done.stdout))
    parameters = enumerate(zip(arrays["names"].tolist(), arrays["rates"].tolist(), strict=True))
    return {name: (arrays[f"arr_{n}"], rate) for n, (name, rate) in parameters}


def _as_npz(path: str) -> bytes:
    from scipy.io import loadmat

    structs = {
        name: struct
        for name, struct in loadmat(path, simplify_cells=True).items()
        if isinstance(struct, dict) and "data" in struct and struct.get("Rate", 0) > 0
    }
    samples = [np.asarray(struct["data"], np.float64).ravel() for struct in structs.values()]
    rates = [float(struct["Rate"]) for struct in structs.values()]
    np.savez(file := io.BytesIO(), *samples, names=list(structs), rates=rates)
    return file.getvalue()


if __name__ == "__main__":
    sys.stdout.buffer.write(_as_npz(sys.argv[1]))
