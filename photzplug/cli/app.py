"""The Typer application, and the options that commands share."""

import atexit
import gc
import os
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from photzplug.errors import ConfigError, PhotzplugError

_ORDER = (
    "demo", "init", "run", "train", "predict", "merge", "convert",
    "evaluate", "nz", "inspect", "plot", "filters", "plugins",
)  # fmt: skip


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(dict.fromkeys([*_ORDER, *self.commands]))


app = typer.Typer(
    cls=_Commands,
    help="Hybrid photometric redshifts for surveys full of AGN.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # rich would double the time that --help takes
    context_settings={"help_option_names": ["-h", "--help"]},
)


def main(args: list[str] | None = None) -> None:
    """Run the command in `args`, by default the process's own. Bad input exits with status 2."""
    if args is None:
        _tune_process()
    try:
        app(args, prog_name="photzplug")
    except PhotzplugError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except MemoryError:
        typer.echo("Error: out of memory. Try fewer --workers, or a coarser grid", err=True)
        sys.exit(1)


def _tune_process() -> None:
    """Settings for a process that runs one command. They are not for a library to impose."""
    # Our own threads share out the work, and starting idle BLAS threads costs time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # it would search every package
    # Imports make many objects and no garbage, so search them all seldom, and not at the exit.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    atexit.register(gc.freeze)


def _load_plugins(paths: list[Path] | None) -> None:
    for path in paths or ():
        from photzplug.plugin_host.registry import registry

        registry.load_file(path)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(version("photzplug"))
        raise typer.Exit


@app.callback()
def _main_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def pairs(items: list[str] | None, option: str) -> dict[str, Any]:
    """Parse an option that is given as NAME=VALUE.

    Args:
        items: What the user typed, each time that the option was given.
        option: Its name, for the message.

    Returns:
        The values by name. They are text, except a TOML list, such as [0, 7], after --option.
    """
    found: dict[str, Any] = {}
    for item in items or ():
        name, _, value = item.partition("=")
        if not (name and value) or name in found:
            raise ConfigError(f"{option} takes NAME=VALUE, with each name once, but got {item!r}")
        found[name] = value
        if option == "--option" and value.startswith("["):
            with suppress(tomllib.TOMLDecodeError):  # then it is text, such as a column's name
                found[name] = tomllib.loads(f"value = {value}")["value"]
    return found


Out = Annotated[Path, typer.Option("--out", "-o", help="The output folder.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier output.")]
Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Cores to use. [default: all that it may]")
]
Recipe = Annotated[
    str | None, typer.Option(metavar="NAME", help="Use this recipe. `plugins` lists them.")
]
Seed = Annotated[int | None, typer.Option(help="Use this seed instead of the configuration's.")]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin",
        metavar="FILE.py",
        callback=_load_plugins,
        help="Load plugins from this .py file.",
    ),
]
Format = Annotated[str | None, typer.Option(help="The file's format, if its content cannot tell.")]
FormatOptions = Annotated[
    list[str] | None, typer.Option("--option", metavar="KEY=VALUE", help="An option of the format.")
]
Report = Annotated[bool | None, typer.Option("--report/--no-report", help="Write report.html.")]
