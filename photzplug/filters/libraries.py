"""Finding a curve by its name, in the libraries that plugins offer."""

from __future__ import annotations

from collections.abc import Iterator

from photzplug.contracts import FilterLibrary
from photzplug.data.filter_curve import FilterCurve
from photzplug.errors import ConfigError, suggest
from photzplug.plugin_host import calls
from photzplug.plugin_host.registry import registry


def named_filters() -> Iterator[tuple[str, FilterLibrary]]:
    """Every name, with its library."""
    for offer in registry.offers(FilterLibrary):
        library = registry.create(FilterLibrary, offer.plugin.name, {}, "filter")
        with calls.blaming(library, "list its filters"):
            names = list(library.names())
        yield from ((name, library) for name in names)


def named_curve(name: str) -> FilterCurve:
    """The curve of the first library that has this name, in any letter case."""
    for known, library in named_filters():
        if known.casefold() == name.strip().casefold():
            with calls.blaming(library, f"read {known}"):
                return library.curve(known)
    hint = suggest(name, (known for known, _ in named_filters()))
    raise ConfigError(f'no filter is named {name!r}. {hint} For such a file, write "./{name}"')
