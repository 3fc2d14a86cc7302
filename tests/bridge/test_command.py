import csv
import json
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bridge_support import pack, subframes, word429
from daemon_support import Daemon
from edge_orbm.ingest.intake import Input, Intake
from support import CLI, Client, cli, wait_for

LAYOUT = """words_per_second = 64
[parameters."=cmd, x"]
words = [2, 34]
scale = 0.3333333333333333
[parameters.slow]
words = [3]
subframes = [1]
bcd = true
"""


@pytest.fixture
def layout(tmp_path):
    (tmp_path / "layout.toml").write_text(LAYOUT)
    return tmp_path / "layout.toml"


@pytest.fixture
def flight(tmp_path):
    words = subframes(8, 64)
    words[:, [1, 33]] = np.arange(16).reshape(8, 2)
    words[::4, 2] = 0x123, 0xFFF
    (tmp_path / "flight.dat").write_bytes(pack(words))
    return tmp_path / "flight.dat"


def test_the_real_recording_to_csv(data, layout):
    layout.write_text(
        "words_per_second = 1024\n[parameters.CAS]\n"
        "words = [74, 586]\nbits = [1, 12]\nscale = 0.125"
    )
    result = cli("bridge", "arinc717", data / "arinc717/raw320.dat", "--layout", layout)
    header, *rows = result.stdout.splitlines()
    assert (header, result.stderr) == ("time,CAS", "subframes: 204\n")
    expected = np.loadtxt(data / "arinc717/raw320_cas.csv", delimiter=",", skiprows=1)
    assert_array_equal(np.loadtxt(rows, delimiter=","), expected)


def test_csv_from_a_pipe_keeps_every_digit_and_names_as_text(flight, layout):
    command = [*CLI, "bridge", "arinc717", "-", "--layout", layout, "--json"]
    command += ["--start", "2026-09-21T14:13:20Z"]
    result = subprocess.run(command, input=flight.read_bytes()[:-9], capture_output=True)
    header, *rows = csv.reader(result.stdout.decode().splitlines())
    time, thirds, slow = zip(*rows, strict=True)
    assert header == ["time", "'=cmd, x", "slow"]
    assert [float(cell) for cell in time] == [1790000000 + n / 2 for n in range(14)]
    assert [float(cell) for cell in thirds] == [n * (1 / 3) for n in range(14)]
    assert slow == ("123.0", *[""] * 13)
    assert json.loads(result.stderr) == {"subframes": 7, "damaged subframes": 1}


def test_arinc429_from_a_file_with_no_rate_counts_words(flight, layout):
    layout.write_text('[parameters.alt]\nlabel = "203"')
    flight.write_bytes(np.array([word429(0o203, 7), word429(0o203, 8, 0)], "<u4").tobytes())
    with flight.open("rb") as redirected:
        result = cli("bridge", "arinc429", "-", "--layout", layout, stdin=redirected)
    assert result.stdout == "time,alt\n0.0,7.0\n1.0,\n"
    assert "counts words" in result.stderr


def test_messages_leave_out_what_was_not_sampled(flight, layout, broker):
    client = Client(broker, "sensors/#")
    options = ["--broker", broker.url, "--topic", "sensors/a", "--start", 1790000000]
    assert cli("bridge", "arinc717", flight, "--layout", layout, *options).returncode == 0
    wait_for(lambda: len(client.received) == 16)
    client.close()
    messages = client.messages("sensors/a")
    assert messages[0] == {"time": 1790000000, "=cmd, x": 0, "slow": 123}
    assert messages[1] == {"time": 1790000000.5, "=cmd, x": 1 / 3}
    assert messages[8]["slow"] is None


@pytest.mark.parametrize(
    ("rate", "content", "options", "cause"),
    [
        (128, None, [], "the layout says words_per_second = 128, but the data has 64"),
        (64, b"", [], "found no whole ARINC 717 subframe"),
        (64, None, ["--topic", "a"], "--broker and --topic go together"),
        (64, None, ["--speed", "10"], "needs --broker"),
        (64, None, ["--start", "noon"], "neither ISO 8601"),
    ],
)
def test_a_failure_is_one_line(flight, layout, rate, content, options, cause):
    layout.write_text(LAYOUT.replace("= 64", f"= {rate}"))
    if content is not None:
        flight.write_bytes(content)
    result = cli("bridge", "arinc717", flight, "--layout", layout, *options)
    assert result.returncode and not result.stdout
    assert cause in result.stderr.strip().splitlines()[-1]
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("speed", [0, 5000])
def test_mixed_rates_end_up_on_one_clock(flight, layout, broker, speed):
    words = subframes(400, 64)
    words[:, [1, 33]] = np.arange(800).reshape(400, 2)
    words[:, 2] = np.arange(400) // 4 % 10
    flight.write_bytes(pack(words))
    client, intake = Client(broker, "sensors/#"), Intake([Input()])
    options = ["--broker", broker.url, "--topic", "sensors/a", "--speed", speed]
    options += ["--start", now := 1790000000]
    assert cli("bridge", "arinc717", flight, "--layout", layout, *options).returncode == 0
    wait_for(lambda: client.received and b"0399.5" in client.received[-1].payload)
    assert len(client.received) == 800 if speed else len(client.received) < 510
    client.close()
    rows = [rows for m in client.received for rows in intake.receive(m.topic, m.payload, now)]
    rows += intake.tick(now + 5)
    n = np.arange(800)
    assert_array_equal(np.concatenate([block.time for block in rows]), now + n / 2)
    assert_allclose(np.vstack([block.values for block in rows]).T, [n / 3, n // 8 % 10], rtol=1e-6)
    assert not any(intake.unused.values())


def test_the_daemon_takes_a_row_for_each_instant(flight, layout, broker, tmp_path):
    flight.write_bytes(pack(subframes(400, 64, seed=0)))
    options = ["--broker", broker.url, "--topic", "sensors/a"]
    with Daemon(broker.url, tmp_path) as daemon:
        assert cli("bridge", "arinc717", flight, "--layout", layout, *options).returncode == 0
        daemon.wait_for_samples(800, "a")
        assert not any(daemon.ask("status")["health"]["unused"].values())
