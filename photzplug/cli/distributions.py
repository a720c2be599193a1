"""The command that infers redshift distributions."""

from pathlib import Path
from typing import Annotated

import typer

from photzplug.cli.app import Out, Overwrite, app
from photzplug.cli.console import print_outputs, print_table
from photzplug.errors import ConfigError


@app.command()
def nz(
    folder: Annotated[Path, typer.Argument(metavar="OUT", help="An output folder.")],
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help="Such as 'flags & 3 == 0'. All must be met."),
    ] = None,
    bins: Annotated[
        str | None, typer.Option(metavar="EDGES", help="Edges of bins, such as 0,0.5,1,2.")
    ] = None,
    by: Annotated[str, typer.Option(metavar="COLUMN", help="What is binned.")] = "z1_median",
    step: Annotated[float, typer.Option(help="The cells' width in ln(1 + z).")] = 0.01,
    seed: Annotated[int, typer.Option(min=0, help="Of the random draws.")] = 0,
    out: Out = Path("nz"),
    overwrite: Overwrite = False,
) -> None:
    """Infer the redshift distribution of a selection, or of bins."""
    from photzplug.commands.nz import infer_nz
    from photzplug.nz.distribution import require_free

    try:
        edges = None if bins is None else [float(edge) for edge in bins.replace(",", " ").split()]
    except ValueError:
        raise ConfigError(f"--bins takes edges, such as 0,0.5,1,2, but got {bins!r}") from None
    conditions = [f"({text})" for text in where] if where and len(where) > 1 else where or []
    require_free(out, overwrite)
    found = infer_nz(folder, " and ".join(conditions) or None, edges, by=by, step=step, seed=seed)
    found.write(out, overwrite)
    figures = ["sources", "with spectra", "outside training", "mean z", "95% limits"]
    rows = [
        [
            row["selection"],
            *(f"{row[name]:,}" for name in found.counts),
            f"{row['z_mean']:.4f} ± {row['z_mean_error']:.4f}",
            f"{row['z_mean_l95']:.3f} to {row['z_mean_u95']:.3f}",
        ]
        for row in found.summary
    ]
    print_table(["selection", *figures], rows, numeric=figures)
    for note in found.notes:
        typer.echo(note)
    print_outputs(out)
