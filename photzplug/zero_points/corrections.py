"""The magnitudes that a user adds to bands, to bring a catalogue to a model's zero points."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from photzplug.catalog.spec import Magnitude
from photzplug.errors import ConfigError, suggest
from photzplug.plugin_host import options


@dataclass(frozen=True)
class _Correction:
    offset: Magnitude


def parse_corrections(
    given: Mapping[str, Any] | None, bands: Sequence[str], partitions: Collection[str] = ()
) -> dict[str, float]:
    """Check that each key is "BAND" or "PARTITION:BAND", and each value a magnitude.

    Args:
        given: The user's magnitudes to add, or None.
        bands: The model's.
        partitions: The keys of the catalogue's.

    Returns:
        The same keys, with numbers.
    """
    for key in given or {}:
        partition, band = _split(key, bands)
        if band not in bands:
            raise ConfigError(
                f"zero points: the model has no band {band!r}. {suggest(band, bands)}"
            )
        if partition and partition not in partitions:
            hint = suggest(partition, filter(None, partitions))
            raise ConfigError(f"zero points: there is no partition {partition!r}. {hint}")
    return {
        key: options.parse(_Correction, {"offset": value}, f"zero points: {key}").offset
        for key, value in (given or {}).items()
    }


def corrections_for(
    partition: str, corrections: Mapping[str, float], bands: Sequence[str]
) -> dict[str, float]:
    """Pick one partition's corrections. Its own replace those that are given for all.

    Args:
        partition: Its key.
        corrections: What `parse_corrections` gave.
        bands: The model's.

    Returns:
        The magnitudes to add, by band.
    """
    split = {_split(key, bands): offset for key, offset in corrections.items()}
    return {
        band: offset
        for wanted in ("", partition)
        for (scope, band), offset in split.items()
        if scope == wanted
    }


def _split(key: str, bands: Sequence[str]) -> tuple[str, str]:
    partition, _, band = ("", "", key) if key in bands else key.rpartition(":")
    return partition, band
