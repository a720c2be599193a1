"""The commands that look at files and plugins."""

from pathlib import Path
from typing import Annotated

import typer

from photzplug.cli.app import Format, FormatOptions, Overwrite, Plugins, app, pairs
from photzplug.cli.console import print_scores, print_table


@app.command()
def inspect(
    file: Annotated[Path, typer.Argument(help="A catalogue, P(z) file, model, output or field.")],
    format: Format = None,
    option: FormatOptions = None,
    plugin: Plugins = None,
) -> None:
    """Say what a catalogue, P(z) file or model holds."""
    from photzplug.commands.inspect.files import describe_file

    lines, metrics = describe_file(file, format, pairs(option, "--option"))
    print_table(["", ""], lines)
    print_scores(metrics)


@app.command()
def plot(
    folder: Annotated[Path, typer.Argument(metavar="OUT", help="An output folder.")],
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The sources to draw.")],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="The figure: .png, .pdf or .svg. [default: pz_ID.png]"),
    ] = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Draw some sources' P(z) and best SEDs."""
    from photzplug.commands.read_back import write_plot

    typer.echo(f"Wrote {write_plot(folder, ids, out, overwrite)}")


@app.command()
def filters(
    wanted: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[WORD|FILE]...",
            help="Names or parts of names, files of curves, or a FIELD.toml. [default: all names]",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="Draw them here: .png, .pdf or .svg.")
    ] = None,
    unit: Annotated[
        str | None, typer.Option(help="Of the files' wavelengths: Angstrom, nm or um.")
    ] = None,
    number: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The curve's place in a FILTER.RES.")
    ] = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """List filter curves, and draw them."""
    from photzplug.commands.filters import find_curves, list_curves, write_figure

    found = find_curves(wanted or [], unit, number)
    if out:
        write_figure(found, out, overwrite)
    headings, rows = list_curves(found)
    print_table(headings, rows, numeric=headings[-2:])
    if out:
        typer.echo(f"\nWrote {out}")


@app.command()
def plugins(
    name: Annotated[str | None, typer.Argument(help="Show this plugin's options.")] = None,
    plugin: Plugins = None,
) -> None:
    """List the plugins, or describe one."""
    from photzplug.commands.inspect.plugins import broken_plugins, describe_plugin, list_plugins

    if name is None:
        print_table(["kind", "name", "package", "what it does"], list_plugins())
    else:
        for text, options in describe_plugin(name):
            typer.echo(f"{text}\n")
            if options:
                print_table(["option", "type", "default"], options)
            else:
                typer.echo("No options.")
    for line in broken_plugins():
        typer.echo(line, err=True)
