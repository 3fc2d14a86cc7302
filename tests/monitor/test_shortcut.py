"""The branch of the ONNX graph that ordinary rows take, against the general one."""

import numpy as np
import onnx
import pytest
from onnx import helper

from edge_orbm.runtime import Runtime
from edge_orbm_bench.plant import Plant
from edge_orbm_export.graph import SHORTCUT
from edge_orbm_export.onnx_export import to_onnx
from monitor_support import eventful, taught, with_fault


def showing_shortcut(monitor):
    """A runtime with the further output `taken`, and how many operators such a row runs."""
    model = onnx.load_from_string(to_onnx(monitor).graph)
    [choice] = (node for node in model.graph.node if node.name == SHORTCUT)
    operators = len(model.graph.node) + len(helper.get_node_attr_value(choice, "then_branch").node)
    model.graph.node.append(helper.make_node("Identity", choice.input, ["taken"]))
    model.graph.output.append(helper.make_tensor_value_info("taken", onnx.TensorProto.BOOL, []))
    return Runtime(model.SerializeToString()), operators


def with_every_part(plant):
    """A monitor, and rows for it, with counters, an angle, an error code and accepted faults."""

    def record(rows):
        steps = np.arange(len(rows))
        rows[:, 2] = 1e5 + np.cumsum(plant.rng.uniform(0.5, 1.5, len(rows)))
        rows[:, 3] = (40 * np.sin(steps / 30) + plant.rng.normal(size=len(rows))) % 360
        rows[:, 8] = 2 + steps % 300 / 200
        rows[steps % 97 == 96, 4] = -1e9
        return rows

    roles = {"sensor3": "angle", "sensor5": "context"}
    line = f"sensor6 < {plant.rows(1000)[:, 6].max() + 100 * plant.noise[6]}"
    monitor = taught(record(plant.rows(4000)), roles=roles, running="sensor0 > 0", red_lines=[line])
    monitor.update_many(with_fault(plant, record(plant.rows(100)), size=25, start=0))
    monitor.accept(["sensor1"])
    monitor.update_many(np.where(np.arange(len(plant.noise)) == 7, 0, record(plant.rows(50))))
    monitor.accept(["sensor7"])
    m = monitor.memory
    assert m.counters == 2 and m.saws.any() and m.excused[7] == 0
    assert m.wraps.any() and m.shifts and np.isfinite(m.code).any()

    rows = record(np.vstack([plant.rows(1000), eventful(plant)]))
    with_fault(plant, rows, size=25, start=100, stop=200)
    with_fault(plant, rows, channel=5, size=3000, start=300, stop=320)
    with_fault(plant, rows, channel=6, size=3000, start=400, stop=420)
    rows[500:510, 2] += 1e6
    rows[520:525, 2], rows[540:560, 8], rows[850:950, 7] = 0, -9, 0
    rows[600:800, 7] += plant.rng.normal(0, 3, 200) * plant.noise[7]
    return monitor, rows


@pytest.mark.parametrize(("width", "seed"), [(9, 0), (9, 1), (31, 2), (80, 3)])
def test_the_shortcut_changes_no_output(width, seed):
    monitor, rows = with_every_part(Plant(width, seed=seed))
    runtime, _ = showing_shortcut(monitor)
    state, taken = np.zeros((1, runtime.widths["state"]), np.float32), 0
    for row, score in zip(rows[:, None], monitor.score_many(rows).score, strict=True):
        alone = runtime.run(x=row, state=state)
        taken += alone.pop("taken")
        # An asset with no readings keeps the whole batch off the shortcut.
        both = runtime.run(x=np.vstack([row, row * np.nan]), state=state.repeat(2, 0))
        for name in alone.keys() - {"top_channel"}:
            gap = abs(alone[name][0] - both[name][0].astype(float))
            assert (gap <= 1e-3 * np.maximum(abs(both[name][0]), 1)).all(), name
        assert abs(alone["score"][0] - score) <= 1e-3 * max(score, 1)
        state = alone["next_state"]
    assert len(rows) / 4 < taken < len(rows)


def test_healthy_rows_take_the_shortcut_and_it_is_short():
    plant = Plant(31)
    runtime, operators = showing_shortcut(taught(plant.rows(4000)))
    state, taken = np.zeros((1, runtime.widths["state"]), np.float32), 0
    for row in plant.rows(500):
        outputs = runtime.run(x=row[None], state=state)
        state, taken = outputs["next_state"], taken + outputs["taken"]
    assert taken > 475 and operators <= 130
