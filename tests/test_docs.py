"""The manual and the docstrings say only what works."""

import doctest
import re
import shlex
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path
from textwrap import dedent

import click
import pytest

from edge_orbm.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
SHELLS = ("sh", "bash", "shell", "console")
# `edge-orbm` as a command, after any prompt, `sudo`, variables and folder.
CALL = re.compile(r"(?:\$ )?(?:sudo (?:-u \S+ )?)?(?:\w+=\S+ )*(?:\S*bin/)?edge-orbm (.*)")


def blocks(text, *languages):
    return [dedent(code) for _, language, code in FENCE.findall(text) if language in languages]


def pages_with(*languages):
    chosen = [page for page in PAGES if blocks(page.read_text(), *languages)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


def calls(script):
    """The arguments of each `edge-orbm` command in a shell script."""
    for line in script.replace("\\\n", " ").splitlines():
        for command in re.split(r" (?:\||&&|;) ", line):
            if call := CALL.match(command.strip()):
                yield shlex.split(re.split(r" (?:\d?>|<|&)", call[1])[0], comments=True)


def parse(command, arguments):
    """Raise `click.UsageError` for an unknown command or option, or a missing or extra value."""
    context = click.Context(command, **command.context_settings)
    values, rest, _ = command.make_parser(context).parse_args(list(arguments))
    is_cut_short = any(p.is_eager and p.name in values for p in command.get_params(context))
    for parameter in command.params:
        value = values.get(parameter.name)
        if isinstance(value, str) and isinstance(parameter.type, click.Choice):
            parameter.type.convert(value, parameter, context)
        is_given = isinstance(value, str | list | tuple) and value
        if parameter.required and not is_given and not is_cut_short:
            raise click.MissingParameter(ctx=context, param=parameter)
    if rest and isinstance(command, click.Group):
        parse(*command.resolve_command(context, rest)[1:])
    elif rest:
        raise click.UsageError(f"unexpected {rest}")


def commands_under(group):
    context = click.Context(group)
    for name in group.list_commands(context):
        yield (command := group.get_command(context, name))
        if isinstance(command, click.Group):
            yield from commands_under(command)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def modules_with_examples():
    for package in ("edge_orbm", "edge_orbm_export", "edge_orbm_bridge", "edge_orbm_bench"):
        folder = Path(import_module(package).__file__).parent
        for path in sorted(folder.rglob("*.py")):
            if ">>> " in path.read_text():
                yield ".".join(path.relative_to(folder.parent).with_suffix("").parts)


@pages_with("python")
def test_python_examples_run_in_order_in_an_empty_folder(page, tmp_path):
    script = "\n".join(blocks(page.read_text(), "python"))
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("module", list(modules_with_examples()))
def test_docstring_examples_give_what_they_show(module):
    failed, attempted = doctest.testmod(import_module(module))
    assert attempted and not failed


@pages_with(*SHELLS)
def test_command_lines_in_the_manual_are_real(page):
    for arguments in calls("".join(blocks(page.read_text(), *SHELLS))):
        parse(main, arguments)


def test_command_lines_in_help_are_real():
    examples = [call for command in commands_under(main) for call in calls(command.help or "")]
    assert examples
    for arguments in examples:
        parse(main, arguments)


@pytest.mark.parametrize(
    "line",
    [
        "edge-orbm lern a.csv",
        "sudo -u edge-orbm HOME=/tmp edge-orbm demo --fast  # a comment",
        "edge-orbm bench papers \\\n  --nonsense",
        "cat a | edge-orbm bridge can - --layout a.toml > a.csv",
        "edge-orbm export a.orbm",
        ".venv/bin/edge-orbm demo now",
    ],
)
def test_a_wrong_command_line_would_be_noticed(line):
    [arguments] = calls(line)
    with pytest.raises(click.UsageError):
        parse(main, arguments)


@pages_with("toml")
def test_toml_examples_parse(page):
    assert all(map(tomllib.loads, blocks(page.read_text(), "toml")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_images_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
