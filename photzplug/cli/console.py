"""What the commands print. Users' text is never read as markup."""

from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import typer

from photzplug.parallel import Progress

T = TypeVar("T")

_SCORES = {
    "sigma_nmad": ("sigma_NMAD", ".4f"),
    "outliers": ("outliers", ".1%"),
    "crps": ("CRPS", ".4f"),
    "ks_hpd": ("KS (HPD)", ".3f"),
}


class TerminalProgress(Progress):
    def note(self, text: str) -> None:
        if sys.stdout.isatty():
            width = shutil.get_terminal_size().columns
            text = textwrap.fill(text, width, subsequent_indent="  ", break_on_hyphens=False)
        typer.echo(text)

    def track(self, items: Iterable[T], total: int, label: str) -> Iterable[T]:
        if not sys.stderr.isatty():
            return items
        import rich.console
        import rich.progress

        stderr = rich.console.Console(stderr=True)
        return rich.progress.track(items, f"{label:<12}", total, console=stderr, transient=True)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Collection[str] = ()
) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, show_header=any(header), pad_edge=False)
    for name in header:
        table.add_column(name, justify="right" if name in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console()
    if console.is_terminal:
        console.print(table)
        return
    for line in Console(width=1000).render_lines(table, pad=False):
        typer.echo("".join(segment.text for segment in line).rstrip())


def print_scores(
    metrics: Mapping[str, Any] | None,
    roles: Sequence[str] = ("consensus",),
    heading: str = "Scores on held-out rows",
) -> None:
    if not metrics:
        return
    methods = [method for role in roles for method in metrics.get(role, {}).items()]
    populations = list(methods[0][1]) if methods else []
    rows = [
        [population, name, f"{scores[population]['n']:,}"]
        + [format(scores[population][key], form) for key, (_, form) in _SCORES.items()]
        for population in (populations if len(populations) > 2 else populations[:1])
        for name, scores in methods
        if scores[population]["n"]
    ]
    if rows:
        typer.echo(f"\n{heading}:")
        figures = ["rows", *(label for label, _ in _SCORES.values())]
        print_table(["population", "method", *figures], rows, numeric=figures)
    _print_compared(metrics)


def _print_compared(metrics: Mapping[str, Any]) -> None:
    forms = {"n": ",", "sigma_nmad": ".4f", "bias": "+.4f", "outliers": ".1%", "within_68": ".0%"}
    rows = [
        [
            label,
            *(format(scores[key], form) if key in scores else "" for key, form in forms.items()),
        ]
        for name, populations in metrics.get("compared", {}).items()
        for theirs in list(populations.values())[:1]
        for label, scores in ((name, theirs), (f"  {metrics.get('output')}", theirs.get("output")))
        if scores
    ]
    if rows:
        beside = f", and {metrics['output']} on the same rows" if "output" in metrics else ""
        typer.echo(f"\nColumns of photo-z{beside}:")
        figures = ["rows", "sigma_NMAD", "bias", "outliers", "in 68%"]
        print_table(["method", *figures], rows, numeric=figures)


def print_outputs(out: Path) -> None:
    from photzplug.storage.names import PROVENANCE
    from photzplug.storage.staging import read_json

    names = read_json(out.expanduser() / PROVENANCE)["files"]
    typer.echo(f"\nWrote {out}: {', '.join(names)}")
