"""`--json` of the commands that write a model."""

import json

import pytest
from click.testing import CliRunner

from edge_orbm.cli import main
from fleet_support import monitor


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monitor().save("a.orbm")


def answer(line):
    return json.loads(CliRunner().invoke(main, [*line.split(), "--json"]).stdout)


def test_export_lists_its_files():
    assert answer("export a.orbm -o a.c")["files"] == ["a.c", "a.h"]


def test_merge_describes_its_result():
    merged = answer("merge a.orbm a.orbm -o b.orbm")
    assert (merged["output"], merged["learned"]) == ("b.orbm", 2 * monitor().learned)
