"""edge-orbm export"""

from pathlib import Path

import click

from edge_orbm.cli._models import asset_option, model_argument, open_model


@click.command()
@model_argument
@asset_option
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path))
def command(model: Path, asset: str | None, output: Path) -> None:
    """Write a frozen model as ONNX, after checking it against the kernels.

    \b
    Example:
      edge-orbm export pump.orbm -o pump.onnx
    """
    from edge_orbm.atomic import write_atomically
    from edge_orbm_export.onnx_export import to_onnx

    export = to_onnx(open_model(model, asset))
    write_atomically(output, export.graph)
    click.echo(f"Wrote {output}, verified in onnxruntime on {len(export.vectors['x'])} rows")
