"""The daemon's peer: the script that one would write with paho, json and River.

Arguments: port, QoS, and a count of messages. It prints a line when it has subscribed, and another
after each such count.
"""

import json
import sys
from itertools import count
from typing import Any

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion


def main(port: int, qos: int, every: int) -> None:
    from river import anomaly, preprocessing

    model: Any = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
    seen = count(1)

    def on_message(_client: object, _userdata: object, message: mqtt.MQTTMessage) -> None:
        row = json.loads(message.payload)
        del row["time"]
        model.score_one(row)
        model.learn_one(row)
        if next(seen) % every == 0:
            print(flush=True)

    client = mqtt.Client(CallbackAPIVersion.VERSION2)
    client.on_subscribe = lambda *_: print(flush=True)
    client.on_message = on_message
    client.connect("127.0.0.1", port)
    client.subscribe("sensors/+", qos)
    client.loop_forever()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
