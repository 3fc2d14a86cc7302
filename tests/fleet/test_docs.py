"""The examples in docs/fleet.md."""

import re
import sys
from pathlib import Path

from edge_orbm_export.c import to_c
from fleet_support import STRICT, run, write_files

PAGE = (Path(__file__).parents[2] / "docs" / "fleet.md").read_text()
ALONE = "import sys; sys.modules.update(edge_orbm=None, edge_orbm_export=None, onnx=None)\n"


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_inference_needs_only_onnxruntime_and_the_c_example_compiles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exporting, inference = blocks("python")
    exec(exporting, {})
    assert run(sys.executable, "-c", ALONE + inference) == b"alarm: egt_3\n"

    [example] = blocks("c")
    write_files(tmp_path, to_c(Path("plane.onnx").read_bytes(), "plane") | {"example.c": example})
    run("cc", *STRICT, "-c", "example.c")
