"""The daemon: an engine with no I/O, and MQTT, storage and control around it.

- `runner` is the loop. `config` and `settings` say what it is to do.
- `engine` applies `records`: `deliveries` drops repeats, each `asset` feeds a `scorer` (a `learner`
  or a fleet follower) and keeps a `ledger`, and `alarms` wait for the broker.
- `keeper` decides when to commit, going by the broker's `window`. The `store` holds the `journal`
  and the checkpoints, which `recovery` and `stored` read back.
- `dialler`, `connection`, `wire` and `announcer` speak MQTT.
- `control`, `desk`, `history`, `metrics` and `process` serve operators and systemd.
"""
