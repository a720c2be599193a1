"""The command that scores finished P(z)."""

from pathlib import Path
from typing import Annotated

import typer

from photzplug.cli.app import Overwrite, Plugins, Workers, app
from photzplug.cli.console import print_outputs, print_scores


@app.command()
def evaluate(
    truth: Annotated[Path, typer.Option(help="A table of ids and true redshifts.")],
    files: Annotated[
        list[Path] | None, typer.Argument(help="Output folders, P(z) files, or tables of photo-z.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="Z[,LOW,HIGH]", help="Score this column, with its 68% bounds."),
    ] = None,
    z_column: Annotated[str | None, typer.Option(help="Its column of redshifts.")] = None,
    id_column: Annotated[str | None, typer.Option(help="Its column of ids.")] = None,
    field: Annotated[
        Path | None, typer.Option(help="Take populations and photometry from this field.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="The output folder. [default: a new evaluation-N]"),
    ] = None,
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
    overwrite: Overwrite = False,
    workers: Workers = None,
    plugin: Plugins = None,
) -> None:
    """Score P(z) or photo-z against true redshifts, several files side by side."""
    from photzplug.commands import evaluate
    from photzplug.metrics.figures import tabulate
    from photzplug.output.scores import report_processes

    columns = [names.split(",") for names in column or ()]
    with report_processes(report, workers) as others:
        validation = evaluate.evaluate(files or [], truth, z_column, id_column, field, columns)
        out = evaluate.write_evaluation(validation, out, overwrite, report, others)
    typer.echo("\n".join(validation.notes))
    print_scores(tabulate(validation), ("member",), "Scores against the truth")
    print_outputs(out)
