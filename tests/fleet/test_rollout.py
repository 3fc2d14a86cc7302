"""`publish` and `follow` as processes, with Mosquitto."""

import hashlib
import json
import re

import pytest
from click.testing import CliRunner

from bridge_support import record_flight
from daemon_support import Daemon
from edge_orbm.cli import main
from edge_orbm.daemon.fleet import keys, rollout
from edge_orbm.simulator import fly
from fleet_support import CHANNELS, FollowerProcess, faulty_flight, monitor, release
from support import Client, Mosquitto, cli, wait_for

TOPIC, HEALTH = "orbm/model/planes", "orbm/gateway/follower/health"


@pytest.fixture
def key(tmp_path):
    keys.create(tmp_path / "fleet.key")
    return tmp_path / "fleet.key"


def follower_of(broker, key, *options):
    return FollowerProcess(broker.url, key.with_name("follower"), f"{key}.pub", *options)


def signed(key, version, **options):
    return release(monitor(**options), version, key=keys.read_private(key))


def send(client, flight, start, stop):
    for time, row in zip(flight.time[start:stop], flight.rows[start:stop].tolist(), strict=True):
        sent = client.publish("sensors/pump", dict(zip(CHANNELS, row, strict=True), time=time))
    sent.wait_for_publish(60)


def succeed(*arguments):
    done = cli(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_chain_from_recorder_bytes_to_an_alarm_on_a_follower(broker, client, tmp_path):
    def play(flight, topic):
        words, layout = record_flight(flight.channels, flight.rows)
        (tmp_path / "flight.dat").write_bytes(words)
        (tmp_path / "layout.toml").write_text(layout)
        source = ["arinc717", tmp_path / "flight.dat", "--layout", tmp_path / "layout.toml"]
        succeed("bridge", *source, *to_broker, "--topic", topic, "--start", int(flight.time[0]))

    to_broker, key, graph = ["--broker", broker.url], tmp_path / "key", tmp_path / "plane.onnx"
    healthy, faulty = [fly(number) for number in range(6)], faulty_flight()
    succeed("publish", "--new-key", key)
    with (
        Daemon(broker.url, tmp_path, "--learn-for", 10_000) as gateway,
        follower_of(broker, key, "--topic", "fleet/{asset}") as follower,
    ):
        for flight in healthy:
            play(flight, "sensors/first")
        gateway.wait_for_samples(sum(len(flight.rows) for flight in healthy), "first")
        succeed("export", gateway.state, "--asset", "first", "-o", graph, "--vectors")
        succeed("publish", graph, "--key", key, "--group", "planes", *to_broker)
        running = wait_for(lambda: client.latest(HEALTH).get("model"))
        play(faulty, "fleet/second")
        wait_for(lambda: len(client.messages("orbm/asset/second/alarm")) >= 2)

    assert running["sha256"] == hashlib.sha256(graph.read_bytes()).hexdigest()
    raised, cleared = client.messages("orbm/asset/second/alarm")
    assert (raised["event"], raised["channels"][0]["name"]) == ("raised", "egt_3")
    assert 800 <= raised["time"] - faulty.time[0] <= 830
    assert cleared["event"] == "cleared" and 1100 <= cleared["time"] - faulty.time[0] <= 1200
    imported = set(re.findall(r"\| +(\w+)", follower.log))
    assert "onnxruntime" in imported and not imported & {"numba", "llvmlite", "onnx", "polars"}


def test_a_swap_in_mid_stream_drops_no_row_and_outlives_a_kill(broker, client, key):
    flight = faulty_flight()
    client.publish(TOPIC, signed(key, 1), retain=True)
    with follower_of(broker, key) as follower:
        send(client, flight, 0, 400)
        client.publish(TOPIC, signed(key, 2, rule="cd"))
        send(client, flight, 400, 700)
        follower.wait_for_samples(700)
        assert follower.version() == 2
        follower.kill()

    with follower:  # the broker still retains version 1
        send(client, flight, 700, 1000)
        follower.wait_for_samples(1000)
        client.publish(TOPIC, signed(key, 1))
        wait_for(lambda: "not newer" in (client.latest(HEALTH).get("refusal") or ""))
        wait_for(lambda: client.latest("orbm/asset/pump/state").get("state") == "alarm")
        assert client.latest("orbm/asset/pump/state")["model"] == follower.version() == 2
        assert "Refused a model" in follower.log
        status = succeed("ctl", "--state", follower.state, "status")
        assert "not newer" in status and "version 2 of planes" in status
        assert follower.stop() == 0

    broker.stop()
    with follower.launched():
        follower.wait_to_say("Started on")
        assert follower.version() == 2


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_follower_that_was_away_gets_the_model_though_its_queue_overflowed(key, protocol):
    with Mosquitto(key.parent, "allow_anonymous true\nmax_queued_messages 50") as broker:
        client = Client(broker)
        with follower_of(broker, key, "--protocol", protocol) as follower:
            follower.stop()
        send(client, fly(), 0, 200)
        client.publish(TOPIC, signed(key, 1), retain=True).wait_for_publish(60)
        client.close()
        with follower:
            assert wait_for(follower.version) == 1


def test_publish_never_replaces_a_newer_model(broker, client, key, monkeypatch):
    def publish(*options):
        arguments = [model, "--key", key, "--group", "planes", "--broker", broker.url, *options]
        return CliRunner().invoke(main, ["publish", *map(str, arguments)])

    monkeypatch.setattr(rollout, "LOOK_SECONDS", 0)  # as on a link that is slower than that
    monitor().save(model := key.with_name("plane.orbm"))
    client.publish(TOPIC, signed(key, 2**40), retain=True).wait_for_publish(60)
    assert "already has version" in publish("--version", 7).stderr
    assert json.loads(publish("--json").stdout)["version"] == 2**40 + 1


def test_publish_sends_no_export_whose_vectors_are_absent_or_stale(broker, key, monkeypatch):
    def invoke(line):
        return CliRunner().invoke(main, line.split()).stderr

    monkeypatch.chdir(key.parent)
    monitor().save("old.orbm")
    monitor(sensitivity=2).save("new.orbm")
    publish = f"publish plane.onnx --key fleet.key --broker {broker.url}"
    invoke("export new.orbm -o plane.onnx")
    assert "export with --vectors" in invoke(publish)
    invoke("export old.orbm -o plane.onnx --vectors")
    invoke("export new.orbm -o plane.onnx")
    assert "fails its test vectors" in invoke(publish)


def test_follow_leaves_a_learning_daemons_directory_alone(broker, client, key):
    with Daemon(broker.url, key.parent) as gateway:
        send(client, fly(), 0, 50)
        gateway.wait_for_samples(50)
        gateway.ask("pause", asset="pump")  # reaches the journal at once
        gateway.kill()
    done = cli("follow", "--trust", f"{key}.pub", "--broker", broker.url, "--state", gateway.state)
    assert done.returncode == 1 and "another kind of daemon" in done.stderr
