"""Telling a file's format from its content, and opening it. For tables and P(z) files alike."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from photzplug.contracts import CatalogFormat, PzFormat
from photzplug.errors import ConfigError, InputError, cause_of, list_failures
from photzplug.plugin_host import calls
from photzplug.plugin_host.registry import registry

FormatKind = type[CatalogFormat] | type[PzFormat]


class UnknownFormatError(InputError):
    """No format recognises a file."""


def recognising(kind: FormatKind, path: Path) -> list[str]:
    """The names of the formats of this `kind` that recognise the file at `path`."""
    return _ask_formats(kind, path)[0] if path.exists() else []


def is_pz(path: Path) -> bool:
    """Whether some P(z) format recognises `path`."""
    return bool(recognising(PzFormat, path))


def native_format() -> str:
    """The name of the P(z) format that reads photzplug's own outputs."""
    return next(offer.plugin.name for offer in registry.offers(PzFormat) if offer.plugin.native)


def code_words() -> set[str]:
    """The words in the P(z) formats' names, by which a file or a column may name a code."""
    names = " ".join(offer.plugin.name for offer in registry.offers(PzFormat))
    return set(re.findall("[a-z]+", names))


def identify(kind: FormatKind, path: Path) -> str:
    """The name of the one format of this `kind` that recognises the file at `path`."""
    _require_content(path)
    names, faults = _ask_formats(kind, path)
    if len(names) > 1:
        raise ConfigError(f"{path} could be {' or '.join(names)}; set its format")
    if not names:
        what = "P(z) file" if kind is PzFormat else "table"
        known = ", ".join(offer.plugin.name for offer in registry.offers(kind))
        failures = list_failures(faults | registry.broken)
        raise UnknownFormatError(
            f"{path} is not a {what} of a known format ({known}). A format that its content does "
            f"not reveal must be named, with its options.{failures}"
        )
    return names[0]


def open_as(
    kind: FormatKind,
    path: Path,
    format: str,
    settings: Mapping[str, Any],
    folder: Path | None = None,
) -> Any:
    """Open a file in a known format.

    Args:
        kind: `CatalogFormat` or `PzFormat`.
        path: The file.
        format: The format's name.
        settings: Its options.
        folder: What paths among those are relative to.

    Returns:
        A `TableReader` or a `PzReader`.
    """
    _require_content(path)
    plugin: Any = registry.create(kind, format, settings, f"{path} as {format}", folder)
    with calls.blaming(plugin, f"open {path}"):
        return plugin.open(path.absolute())


@contextmanager
def as_input_error(path: Path) -> Iterator[None]:
    """Turn an `OSError` into an `InputError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from error


def _require_content(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path}: no such file")
    if path.is_file():
        # Formats take a file that they may not read for one that is not theirs.
        with as_input_error(path), path.open("rb") as file:
            if not file.read(1):
                raise InputError(f"{path}: the file is empty")


def _ask_formats(kind: FormatKind, path: Path) -> tuple[list[str], dict[str, str]]:
    """The formats that recognise the file, and the faults of those that could not tell."""
    names, faults = {}, {}
    claimed_at = -math.inf
    for offer in sorted(registry.offers(kind), key=lambda offer: -offer.plugin.priority):
        try:
            if offer.plugin.priority >= claimed_at and offer.plugin.identify(path):
                claimed_at = offer.plugin.priority
                names[offer.plugin.name.casefold()] = offer.plugin.name
        except Exception as error:
            faults[f"The format {offer.plugin.name!r} from {offer.package}"] = cause_of(error)
    return list(names.values()), faults
