"""The commands that make models and P(z)."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import photzplug
from photzplug.cli.app import (
    Format,
    FormatOptions,
    Out,
    Overwrite,
    Plugins,
    Recipe,
    Report,
    Seed,
    Workers,
    app,
    pairs,
)
from photzplug.cli.console import TerminalProgress, print_outputs, print_scores

if TYPE_CHECKING:
    from photzplug.commands.job import Job

Field = Annotated[Path, typer.Argument(metavar="FIELD.toml", help="The field's configuration.")]
Pz = Annotated[str | None, typer.Option(help="How to store P(z): grid, compact or none.")]
Summary = Annotated[str | None, typer.Option(help="The summary's format: fits or parquet.")]
Also = Annotated[
    list[str] | None,
    typer.Option(metavar="KIND", help="Also write the template or the trained consensus."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
]
ChunkRows = Annotated[
    int | None, typer.Option("--chunk-size", min=1, metavar="N", help="Rows to a part.")
]
AcceptZeroPoints = Annotated[
    bool, typer.Option("--accept-zero-points", help="Go on though zero points seem to be wrong.")
]
ZMax = Annotated[float | None, typer.Option(help="The grid's last redshift.")]
ZStep = Annotated[float | None, typer.Option(help="The grid's step; by default, as needed.")]


@contextmanager
def _job(
    out: Path,
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    chunk: int | None,
    **output: Any,
) -> Iterator["Job"]:
    from photzplug.output.cluster import connect

    with connect(scheduler) if scheduler else nullcontext() as client:
        yield photzplug.Job(out, overwrite, workers, client, chunk, output, TerminalProgress())
    print_outputs(out)


def _overrides(recipe: str | None, seed: int | None, accept_zero_points: bool) -> dict[str, Any]:
    return {"recipe": recipe, "seed": seed, "accept_zero_points": accept_zero_points or None}


def _grid(z_max: float | None, step: float | None) -> dict[str, float] | None:
    return {k: v for k, v in {"z_max": z_max, "step": step}.items() if v is not None} or None


@app.command()
def run(
    field: Field,
    out: Out,
    recipe: Recipe = None,
    seed: Seed = None,
    pz: Pz = None,
    summary: Summary = None,
    also: Also = None,
    report: Report = None,
    accept_zero_points: AcceptZeroPoints = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    chunk_rows: ChunkRows = None,
    plugin: Plugins = None,
) -> None:
    """Fit a model to a field, give every source a P(z), and report."""
    output = {"pz": pz, "summary": summary, "also": also or None, "report": report}
    with _job(out, overwrite, workers, scheduler, chunk_rows, **output) as job:
        model = job.run(field, **_overrides(recipe, seed, accept_zero_points))
        print_scores(model.metrics)


@app.command()
def train(
    field: Field,
    out: Annotated[Path, typer.Option("--out", "-o", help="The model file.")],
    recipe: Recipe = None,
    seed: Seed = None,
    accept_zero_points: AcceptZeroPoints = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
    plugin: Plugins = None,
) -> None:
    """Fit a model to a field, and save it."""
    from photzplug.model.saving import require_replaceable

    require_replaceable(out, overwrite)
    progress = TerminalProgress()
    overrides = _overrides(recipe, seed, accept_zero_points)
    model = photzplug.fit(field, workers=workers, progress=progress, **overrides)
    model.save(out, overwrite)
    for note in model.notes:
        progress.note(note)
    print_scores(model.metrics)
    typer.echo(f"\nWrote {out}")


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A model file, or an output folder.")],
    catalog: Annotated[
        Path, typer.Argument(help="A catalogue, a folder or glob of partitions, or a FIELD.toml.")
    ],
    out: Out,
    external: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PATH", help="A member's P(z) for this catalogue."),
    ] = None,
    field: Annotated[
        Path | None,
        typer.Option(metavar="FIELD.toml", help="Read the catalogue as this configuration says."),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="The catalogue's name for a training column."),
    ] = None,
    absent: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A band or column that the catalogue lacks."),
    ] = None,
    zero_point: Annotated[
        list[str] | None,
        typer.Option(
            metavar="BAND=MAG",
            help="Add MAG to a band's magnitudes: +1 makes it fainter. "
            "PARTITION:BAND=MAG is for one partition.",
        ),
    ] = None,
    accept_zero_points: AcceptZeroPoints = False,
    pz: Pz = None,
    summary: Summary = None,
    also: Also = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    chunk_rows: ChunkRows = None,
    plugin: Plugins = None,
) -> None:
    """Give a catalogue's sources P(z) from a saved model."""
    output = {"pz": pz, "summary": summary, "also": also or None}
    with _job(out, overwrite, workers, scheduler, chunk_rows, **output) as job:
        job.predict(
            photzplug.load(model),
            catalog,
            pairs(external, "--external"),
            absent or (),
            field=field,
            columns=pairs(column, "--column"),
            zero_points=pairs(zero_point, "--zero-point"),
            accept_zero_points=accept_zero_points,
        )


@app.command()
def merge(
    out: Out,
    files: Annotated[
        list[Path] | None, typer.Argument(help="P(z) files of any known formats.")
    ] = None,
    field: Annotated[
        Path | None, typer.Option(help="Fit calibration and weights on its spectra.")
    ] = None,
    recipe: Recipe = None,
    seed: Seed = None,
    z_max: ZMax = None,
    z_step: ZStep = None,
    pz: Pz = None,
    summary: Summary = None,
    also: Also = None,
    report: Report = None,
    accept_zero_points: AcceptZeroPoints = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    chunk_rows: ChunkRows = None,
    plugin: Plugins = None,
) -> None:
    """Merge other codes' P(z) files into one consensus."""
    output = {"pz": pz, "summary": summary, "also": also or None, "report": report}
    with _job(out, overwrite, workers, scheduler, chunk_rows, **output) as job:
        overrides = _overrides(recipe, seed, accept_zero_points)
        model = job.merge(files or [], field, grid=_grid(z_max, z_step), **overrides)
        print_scores(model.metrics, ("consensus", "member"))


@app.command()
def convert(
    file: Annotated[Path, typer.Argument(help="A P(z) file.")],
    out: Out,
    format: Format = None,
    option: FormatOptions = None,
    z_max: ZMax = None,
    z_step: ZStep = None,
    pz: Pz = None,
    summary: Summary = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    chunk_rows: ChunkRows = None,
    plugin: Plugins = None,
) -> None:
    """Write one P(z) file in our form. No prior or combination is added."""
    entry = {"path": file, "format": format, **pairs(option, "--option")}
    with _job(out, overwrite, workers, None, chunk_rows, pz=pz, summary=summary) as job:
        job.convert(entry, _grid(z_max, z_step))
