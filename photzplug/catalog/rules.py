"""The built-in numbers that act when a catalogue's photometry is read."""

from __future__ import annotations

from dataclasses import dataclass, field

from photzplug.astro.band_names import VEGA_OFFSETS

SDSS_SOFTENING = {"u": 1.4e-10, "g": 0.9e-10, "r": 1.2e-10, "i": 1.8e-10, "z": 7.4e-10}


@dataclass(frozen=True)
class ReadingRules:
    """What is assumed where a band's settings are silent. A model keeps the rules of its fit.

    None was fitted to a field. They are surveys' conventions, or bounds that leave room for much
    shallower or deeper surveys than the one trained on.

    Attributes:
        vega_offsets: AB minus Vega, by band name in lower case.
        softenings: The b of asinh magnitudes, in maggies, likewise.
        sigma_of_value: What a limit in the value column stands for: usually 95%, as in WISE.
        sigma_of_error: The same for one in the error column, as in BPZ and Rubin's DC2.
        faintest: No real magnitude is as faint.
        brightest_limit: Beside a non-detection, an "error" above this is a limiting magnitude.
        noisiest: The greatest error, in units of the band's usual error.
        quietest: The least, in the same units.
        most_negative: How far below zero a flux may lie, in the same units.
        negative_snr: Or else in units of its own error.
        clear_snr: At this signal to noise, a large error is that of a bright source.
        lone_excess: How far one band may outshine all the others, beyond its usual colours.
        brightest_stars: In microjansky; AB magnitude 1.
        bright_margin: A flux is impossible at this many times a band's bright end, if it also
            passes the brightest stars.
        least_error: In microjansky, for a band whose usual error is not known.
    """

    vega_offsets: dict[str, float] = field(default_factory=VEGA_OFFSETS.copy)
    softenings: dict[str, float] = field(default_factory=SDSS_SOFTENING.copy)
    sigma_of_value: float = 2.0
    sigma_of_error: float = 1.0
    faintest: float = 50.0
    brightest_limit: float = 10.0
    noisiest: float = 1e4
    quietest: float = 1e-5
    most_negative: float = 300.0
    negative_snr: float = 30.0
    clear_snr: float = 3.0
    lone_excess: float = 300.0
    brightest_stars: float = 1.4e9
    bright_margin: float = 100.0
    least_error: float = 1e-8
