"""What holds for every command."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest

from cli_support import cli_without
from edge_orbm.cli import EXTRAS, bench, main
from support import cli

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
COMMANDS = main.list_commands(click.Context(main))
COMMANDS += [f"bench {name}" for name in bench.command.commands]

ALL_HELP = """
import sys
from edge_orbm.cli import main
for command in ["", *sys.argv[1:]]:
    main([*command.split(), "--help"], standalone_mode=False)
sys.exit(", ".join({"numba", "numpy", "onnx", "onnxruntime", "polars"} & set(sys.modules)) or None)
"""


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-c", ALL_HELP, *COMMANDS], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(b"Usage:") == 1 + len(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_an_example(command, capsys):
    main([*command.split(), "--help"], standalone_mode=False)
    assert re.search(rf"^ +edge-orbm {command}\b", capsys.readouterr().out, re.MULTILINE)


@pytest.mark.parametrize("arguments", [["nonsense"], ["bench", "--nonsense"], ["score"]])
def test_wrong_usage_gets_one_line(arguments):
    done = cli(*arguments)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


@pytest.mark.parametrize(
    ("arguments", "missing", "extra"),
    [
        ("demo", "amqtt", "demo"),
        ("ui", "flask", "ui"),
        ("ui", "waitress", "ui"),
        ("publish --new-key fleet.key", "cryptography", "fleet"),
        ("bench papers cameraman", "matplotlib", "papers"),
    ],
)
def test_a_missing_extra_says_what_to_install(arguments, missing, extra, tmp_path):
    done = cli_without([missing], *arguments.split(), cwd=tmp_path)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert line.endswith(f"pip install '.[{extra}]'")
    assert not list(tmp_path.iterdir())


def test_all_has_every_extra_and_every_extra_that_is_named_exists():
    extras = PROJECT["optional-dependencies"]
    others = sorted(set(extras) - {"all", "dev"})
    assert extras["all"] == [f"edge-orbm[{','.join(others)}]"]
    assert set(EXTRAS.values()) <= set(others)
