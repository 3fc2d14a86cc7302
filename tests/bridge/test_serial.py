"""The compiled C sender against the decoder, and against the command over a pseudo-terminal."""

import os
import signal
import struct
import subprocess
import tty
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bridge_support import decode, table
from edge_orbm_bridge.frames import Frames
from support import CLI, program, wait_for

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror", "-Os"]
INCLUDE = ["-I", Path(__file__).parents[2] / "firmware_bridge"]
# Arguments: first sequence number, frames, first millisecond. -6 and -2 hold bytes to escape.
FIRMWARE = """
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include "orbm_sender.h"

static void put(void *file, uint8_t byte) { fputc(byte, (FILE *)file); }

int main(int argc, char **argv) {
    orbm_sender sender = {put, NULL, 0};
    uint32_t clock = (uint32_t)strtoul(argv[argc - 1], NULL, 10);
    sender.context = stdout;
    sender.sequence = (uint32_t)strtoul(argv[1], NULL, 10);
    for (int left = atoi(argv[2]); left > 0; left--, clock += 100) {
        float values[] = {(float)(sender.sequence % 1000), -6.84375f, NAN};
        orbm_send(&sender, clock, values, 3);
    }
    return 0;
}
"""
LAYOUT = "[parameters.n]\n[parameters.volts]\nscale = 2\n[parameters.failed]\n"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("firmware") / "main.c"
    path.write_text(FIRMWARE)
    return path


@pytest.fixture(scope="module")
def send(source):
    firmware = source.with_suffix("")
    subprocess.run([program("cc"), *STRICT, *INCLUDE, source, "-o", firmware], check=True)

    def run(first, count, clock=None, to=subprocess.PIPE):
        arguments = map(str, [first, count, 100 * first if clock is None else clock])
        return subprocess.run([firmware, *arguments], stdout=to, check=True).stdout

    return run


def decoder():
    return Frames({"parameters": {"n": {}, "volts": {"scale": 2}, "failed": {}}})


def test_the_sender_builds_for_a_cortex_m(source):
    compiler = [program("arm-none-eabi-gcc"), "-mcpu=cortex-m0", "-mthumb", *STRICT, *INCLUDE]
    subprocess.run([*compiler, "-c", source, "-o", source.with_suffix(".o")], check=True)


def test_values_and_time_survive_both_counters_wrapping(send):
    frames = decoder()
    rows = decode(frames, send(2**32 - 150, 400, 2**32 - 5000))
    assert_array_equal(rows[:, 0], np.arange(400) / 10)
    assert_array_equal(rows[:, 1], np.arange(-150, 250) % 2**32 % 1000)
    assert_array_equal(rows[:, 2:], [[-13.6875, np.nan]] * 400)
    assert +frames.counts == {"frames": 400}


def test_any_flipped_bit_costs_its_frame_alone(send):
    before, frame, after = send(0, 1), send(1, 1), send(2, 1)
    for bit in range(8, 8 * len(frame) - 8):
        frames, damaged = decoder(), bytearray(frame)
        damaged[bit // 8] ^= 1 << bit % 8
        assert decode(frames, before + damaged + after)[:, :2].tolist() == [[0, 0], [0.2, 2]]
        assert frames.counts["lost frames"] == 1 <= frames.counts["damaged frames"]


def test_noise_in_any_chunks_gives_no_wrong_row(send):
    clean = send(0, 30)

    @given(st.integers(30, 700), st.binary(), st.lists(st.integers(1, 99), min_size=1))
    def check(place, noise, sizes):
        data = clean[:place] + noise + clean[place:]
        rows = decode(decoder(), data, sizes)
        assert_array_equal(rows, decode(decoder(), data))
        assert_array_equal(rows[:, 0], rows[:, 1] / 10)
        assert len(rows) >= 29

    check()


def test_a_repeat_is_dropped_and_a_restart_does_not_turn_time_back(send):
    frames = decoder()
    rows = decode(frames, send(50, 2) + send(51, 1) + send(0, 2, 700))
    assert rows[:, :2].tolist() == [[0, 50], [0.1, 51], [0.8, 0], [0.9, 1]]
    assert +frames.counts == {"frames": 4, "repeated frames": 1, "restarts": 1}


def test_live_time_follows_the_sender_unless_its_clock_stood_still(send):
    frames = decoder()
    blocks = [*frames.feed(send(0, 2), 1000), *frames.feed(send(2, 1), 1000.9), *frames.flush()]
    blocks += [*frames.feed(send(600, 1), 1060.5), *frames.flush()]
    blocks += [*frames.feed(send(601, 1), 2000), *frames.feed(send(0, 1), 2003)]
    assert_array_equal(table(frames, blocks)[:, 0], [1000, 1000.1, 1000.2, 1060, 2000, 2003])


def test_frames_that_do_not_fit_say_why(send):
    frames = Frames({"parameters": {"n": {}}})
    assert not len(decode(frames, send(0, 3)))
    assert frames.diagnose() == "frames hold 3 values, the layout 1"
    newer = struct.pack("<BIIf", 2, 0, 0, 1)
    assert not len(decode(frames, newer + struct.pack("<I", zlib.crc32(newer)) + b"\xc0"))
    assert "version 2" in frames.diagnose()


class Cable:
    """A pseudo-terminal behind a fixed name, as udev gives a USB adapter."""

    def __init__(self, path):
        self.path = path

    def plug(self):
        self.device, self.port = os.openpty()
        tty.setraw(self.port)
        self.path.symlink_to(os.ttyname(self.port))

    def unplug(self):
        self.path.unlink()
        os.close(self.device)
        os.close(self.port)


def test_a_pseudo_terminal_with_noise_and_an_unplugged_cable(send, tmp_path):
    pytest.importorskip("serial")
    layout, out, log, cable = (tmp_path / name for name in ["layout", "out", "log", "tty"])
    layout.write_text(LAYOUT)
    cable = Cable(cable)
    cable.plug()
    with out.open("w") as stdout, log.open("w") as stderr:
        command = [*CLI, "bridge", "serial", cable.path, "--layout", layout]
        bridge = subprocess.Popen(command, stdout=stdout, stderr=stderr)
    try:
        wait_for(lambda: "reading" in log.read_text())
        # In one write: after a pause of seconds, the bridge would rightly take time from arrival.
        noise = np.random.default_rng(0).bytes(500)
        os.write(cable.device, send(0, 20) + noise + send(20, 20) + send(40, 1)[:12])
        wait_for(lambda: out.read_text().count("\n") == 41)
        cable.unplug()
        wait_for(lambda: "waiting for it to come back" in log.read_text())
        cable.plug()
        wait_for(lambda: log.read_text().count("reading") == 2)
        send(900, 20, 900_000, to=cable.device)
        wait_for(lambda: out.read_text().count("\n") == 61)
        bridge.send_signal(signal.SIGTERM)
        assert bridge.wait(120) == 0
    finally:
        bridge.kill()
        cable.unplug()
    time, n, volts, failed = np.genfromtxt(out, delimiter=",", skip_header=1).T
    assert n.tolist() == [*range(40), *range(900, 920)]
    assert_allclose(time - time[0], np.where(n < 900, n / 10, n / 10 + 810), atol=1e-5)
    assert (volts == -13.6875).all()
    assert np.isnan(failed).all()
    assert "lost frames: 860" in log.read_text()
