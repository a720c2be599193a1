"""The mixture's tuned numbers."""

from __future__ import annotations

from dataclasses import dataclass

ByRows = tuple[tuple[int, float], ...]


@dataclass(frozen=True)
class MixtureTuning:
    """The mixture's tuned numbers, which are saved with it.

    They were developed together on the samples of docs/accuracy.md: Stripe 82, ATLAS, the SDSS
    quasars and DC2. What each gains alone has not been measured. Those for sources beyond the faint
    edge are the least certain, since the bias there differs in sign between fields.

    Below, n is the effective number of training rows, (sum w)^2 / sum w^2, and a dimming or a
    distance beyond the faint edge is in ln flux.

    Attributes:
        faint_quantile: The quantile of the training magnitudes that is the faint edge.
        tilt: Beyond that edge, P(z) is multiplied by (1 + z)^(tilt * distance).
        widening: Times the distance, it is added in quadrature to each width in ln(1 + z).
        most_beyond: The distance at which both stop growing.
        widest_tilted: A component that is wider in ln(1 + z) moves as one of this width would.
        range_margin: How far P(z) reaches past the training redshifts, in ln(1 + z).
        least_sigma: The narrowest component, in ln(1 + z).
        noise_share: How much of a band's variance counts when it is drawn towards the colours'
            Gaussian, which is too crude to be trusted in full.
        least_spread: The least standard deviation by which a colour or an error is divided.
        input_limit: Inputs bend smoothly to within this many standard deviations.
        error_scale: The size of the ln errors as inputs, where a colour's is 1.
        gap_scale: The same for the mark of a band that was not observed.
        flag_scale: The same for a population flag.
        column_scale: An extra column's rank and size run from minus this to plus this.
        most_classes: Of an extra column.
        least_class_rows: For a value to be a class.
        n_knots: The quantiles that give an extra column's ranks.
        most_fills: More distinct values than this beyond a gap are real, unless they are under 1%.
        least_fill_gap: A fill value lies this many times as far from the median as the rest.
        magnitude_jitter: The training noise on the magnitude, where a colour's is 1. Colours carry
            over best to other samples.
        error_jitter: The same for the ln errors.
        one_band_hidden: The share of training examples that lose one band.
        many_bands_hidden: The share that lose a random number of bands.
        column_hidden: The share that lose each extra column.
        most_dimming: Of a dimmed example.
        depth_quantile: Dimmed examples take the errors of rows fainter than this quantile.
        least_missed: The share of a population that is taken to lack its flag, at least. A list
            that was complete in training may not be so for the catalogue being predicted.
        flagged_weight: How many times a flagged row counts with its flag.
        n_neighbours: The rows with spectra that say how often a row without one should be flagged.
        shortfall_sigmas: The significance at which a flag counts as rarer without spectra.
        width: Of the hidden layers.
        depth: The number of hidden layers.
        rank: Of each basis function's G.
        n_components: Gaussians in each network's P(z).
        steps_by_rows: Pairs of n and the steps for each network, interpolated linearly.
        batch_by_rows: Pairs of n and the batch size from that n upwards.
        rate_by_rows: The same for the learning rate.
        least_work: The examples that all the networks together may see, at least.
        work_per_row: Or else this many, for each row beyond `small_sample`.
        small_sample: See `work_per_row`.
        networks_range: The fewest and the most networks that the work is shared among.
        decay_rows: The weights decay by decay_rows / n e-foldings over the training.
        decay_range: The limits of that decay.
        jitter: The noise on standardised colours is jitter / sqrt(n).
        dimmed: The share of examples that are dimmed is dimmed / sqrt(n).
        dimmed_range: The limits of that share.
        examples_per_row: The fewest and the most varied copies of a row that are made.
        examples_range: The fewest and the most in all. The upper limits of both come first.
        regressor_least_sigma: `MixtureRegressor`'s narrowest component, over the targets' spread.
        regressor_hidden: The share of its examples that lose one feature.
    """

    faint_quantile: float = 0.99
    tilt: float = 2.0
    widening: float = 0.025
    most_beyond: float = 3.0
    widest_tilted: float = 0.2
    range_margin: float = 0.05
    least_sigma: float = 0.002

    noise_share: float = 0.7
    least_spread: float = 0.02
    input_limit: float = 10.0
    error_scale: float = 0.5
    gap_scale: float = 2.0
    flag_scale: float = 2.0

    column_scale: float = 2.0
    most_classes: int = 16
    least_class_rows: int = 5
    n_knots: int = 33
    most_fills: int = 6
    least_fill_gap: float = 30.0

    magnitude_jitter: float = 2.0
    error_jitter: float = 2.0
    one_band_hidden: float = 0.3
    many_bands_hidden: float = 0.03
    column_hidden: float = 0.1
    most_dimming: float = 2.5
    depth_quantile: float = 0.8

    least_missed: float = 0.3
    flagged_weight: float = 2.0
    n_neighbours: int = 5
    shortfall_sigmas: float = 3.0

    width: int = 48
    depth: int = 3
    rank: int = 2
    n_components: int = 10
    steps_by_rows: ByRows = (
        (30, 140), (300, 450), (1000, 800), (2000, 1100), (10_000, 2100), (175_000, 25_000),
    )  # fmt: skip
    batch_by_rows: ByRows = ((0, 144), (5000, 240), (200_000, 496))
    rate_by_rows: ByRows = ((0, 0.025), (20_000, 0.015))
    least_work: float = 1e6
    work_per_row: float = 200.0
    small_sample: int = 5000
    networks_range: tuple[int, int] = (2, 5)
    decay_rows: float = 6000.0
    decay_range: tuple[float, float] = (0.7, 3.0)
    jitter: float = 2.2
    dimmed: float = 22.0
    dimmed_range: tuple[float, float] = (0.1, 0.5)
    examples_per_row: tuple[int, int] = (8, 200)
    examples_range: tuple[int, int] = (100_000, 1_500_000)

    regressor_least_sigma: float = 0.005
    regressor_hidden: float = 0.1
