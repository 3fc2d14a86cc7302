"""For tests of export and rollout: models, releases, a follower's process and a C compiler."""

import subprocess
from functools import cache

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from numpy.testing import assert_array_equal

from daemon_support import Daemon
from edge_orbm import Monitor
from edge_orbm.daemon.fleet.release import Release, sign
from edge_orbm.runtime import TOLERANCE, pack_vectors
from edge_orbm.simulator import fly
from edge_orbm_export.onnx_export import to_onnx
from support import program

KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
CHANNELS = fly().channels
STRICT = ["-std=c99", "-O2", "-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Werror"]


@cache
def monitor(**options):
    """Learned from simulated flights. It is shared, so leave it unchanged."""
    learned = Monitor(CHANNELS, **options)
    for number in range(6):
        learned.learn_many(fly(number).rows)
    return learned


def faulty_flight():
    return fly(9).with_fault("egt_3", -120, start=800, rows=300)


def real_flights(data):
    """Channels, a monitor of nine real flights, and a tenth with a fault and missing values."""
    paths = [data / "ngafid" / f"c172_file_{number}.csv" for number in range(1, 11)]
    learned = Monitor(paths[0].read_text().partition("\n")[0].strip().split(","))
    *healthy, last = (np.loadtxt(path, np.float32, delimiter=",", skiprows=1) for path in paths)
    for flight in healthy:
        learned.learn_many(flight)
    last[2500:3100, learned.channels.index("E1_EGT3")] -= 80
    last[np.random.default_rng(0).random(last.shape) < 0.02] = np.nan
    return learned, last


def release(model, version=1, group="planes", key=KEY, **changed_vectors):
    export = to_onnx(model)
    vectors = pack_vectors(export.vectors | changed_vectors)
    return sign(Release(group, version, export.graph, vectors), key)


def assert_close(got, wanted):
    """The promise that exports make."""
    assert got.shape == wanted.shape
    assert_array_equal(abs(got - wanted) <= TOLERANCE * np.maximum(abs(wanted), 1), True)


def run(*command, **options):
    name, *arguments = map(str, command)
    done = subprocess.run([program(name), *arguments], capture_output=True, timeout=300, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")[-3000:]
    return done.stdout


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)


class FollowerProcess(Daemon):
    """`edge-orbm follow`, whose log lists every module that it imports."""

    def __init__(self, url, folder, public_key, *options):
        folder.mkdir(exist_ok=True)
        super().__init__(url, folder, "--trust", public_key, "--group", "planes", *options)
        self.command[self.command.index("run")] = "follow"
        self.command[self.command.index("gw")] = "follower"
        self.command[1:1] = ["-X", "importtime"]

    def health(self):
        return self.ask("status")["health"]

    def version(self):
        return (self.health()["model"] or {}).get("version")
