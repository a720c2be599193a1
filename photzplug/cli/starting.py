"""The commands for a first look."""

from pathlib import Path
from typing import Annotated

import typer

from photzplug.cli.app import Out, Overwrite, Plugins, Recipe, Workers, app, pairs
from photzplug.cli.producing import run


@app.command()
def init(
    catalog: Annotated[
        Path,
        typer.Argument(
            help="A catalogue (file, folder or glob), or another code's parameter file."
        ),
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="The file to write.")] = Path(
        "field.toml"
    ),
    preset: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The survey of plainly named bands, or a preset's file."),
    ] = None,
    keywords: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Replace a parameter file's keyword."),
    ] = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Write a configuration from a catalogue's columns, or from another code's set-up."""
    from photzplug.commands.init import draft_config
    from photzplug.commands.init.setups import draft_from_setup
    from photzplug.storage.publishing import require_apart
    from photzplug.storage.staging import staged_file

    require_apart(out.parent, [out.name], [catalog])
    with staged_file(out, overwrite) as temporary:
        imported = draft_from_setup(catalog, out, pairs(keywords, "--set"))
        if imported and preset:
            raise typer.BadParameter(
                "a parameter file names its own filters", param_hint="--preset"
            )
        draft = imported or draft_config(catalog, out, preset or ())
        temporary.write_text(draft.text, encoding="utf-8")
    for sentence in draft.notices:
        typer.echo(sentence)
    for sentence in draft.todo:
        typer.echo(f"To do: {sentence}")
    typer.echo(f"Wrote {out}. Check its guesses, then: photzplug run {out} -o out")


@app.command()
def demo(
    out: Out = Path("photzplug-demo"),
    rows: Annotated[
        int | None, typer.Option(min=100, max=1_000_000, metavar="N", help="Sources to simulate.")
    ] = None,
    inputs_only: Annotated[
        bool, typer.Option("--inputs-only", help="Write the simulated field, and stop.")
    ] = False,
    recipe: Recipe = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    plugin: Plugins = None,
) -> None:
    """Simulate a field of galaxies and AGN, and run on it."""
    from photzplug.demo.field import N_ROWS, write_field
    from photzplug.storage.staging import sign, staged_folder

    inputs = out / "inputs"
    with staged_folder(inputs, ["field.toml", "catalog.fits"], {}, overwrite) as stage:
        field = inputs / write_field(stage.folder, rows or N_ROWS).name
        sign(stage)
    typer.echo(f"This field is simulated. Its inputs, and a configuration to copy, are in {inputs}")
    if not inputs_only:
        run(field, out, recipe, overwrite=overwrite, workers=workers)
        no_spectra = inputs / "no_spectra.toml"
        typer.echo(f"For the SED model alone: photzplug run {no_spectra} -o {out / 'no_spectra'}")
