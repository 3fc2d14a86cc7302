"""The command line as it is where some packages are not installed."""

import subprocess
import sys


def cli_without(packages, *arguments, **options):
    hide = f"import sys; sys.modules.update(dict.fromkeys({packages!r}))"
    command = [sys.executable, "-c", f"{hide}; from edge_orbm.cli import main; main()", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
