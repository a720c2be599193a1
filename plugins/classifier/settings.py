"""Every tuned number of the classifier. A model saves them, and predicts with its own."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """The networks and `half_labels` were chosen on sdss_stars. The rest were set beforehand."""

    # Where a source lies.
    most_bands: int = 8
    noise_share: float = 0.7  # of the variance, in steadying faint bands
    least_chance: float = 1e-5  # no estimator is believed further

    # The networks.
    least_labels: int = 5  # on each side; with no estimator to correct, twice as many
    labels_for_brightness: int = 200  # on each side, before magnitudes are inputs too,
    most_imbalance: float = 0.35  # and only below this KS distance between the sides' magnitudes
    n_networks: int = 2
    widths: tuple[int, ...] = (48, 48)
    steps: tuple[int, int] = (150, 1500)  # the least and the most
    epochs: int = 40
    batch_rows: int = 200
    learning_rate: float = 0.006
    decay_rows: float = 100.0  # scikit-learn's alpha is this over the number of labels
    jitter: float = 3.0  # of the scaled inputs, over the root of the number of labels

    # How far the labels are believed.
    n_centres: int = 96
    colour_width: float = 0.3  # in ln flux: labels this near in colour are neighbours
    half_neighbours: float = 0.3  # with this many, the networks have half their weight
    half_labels: float = 10.0  # and so with this many of the rarer side
    fading: float = 1.0  # magnitudes beyond the labels, over which their weight fades

    # The classes' shares. These are the widths of Gaussian priors, in ln odds.
    level_spread: float = 5.0
    slope_spread: float = 1.0  # for each magnitude

    # Galaxy or quasar, with no estimator to say.
    quasar_magnitude: float = -22.5  # absolute, the median over the bands
    quasar_share: float = 0.05  # with no label or redshift to go by

    # Morphology.
    quantiles: tuple[float, ...] = (0.01, 0.02, 0.04, 0.08, 0.15, 0.25, 0.37)  # from each end
    most_shapes: int = 16
    magnitudes: int = 5
    table_rows: float = 5.0  # how many rows a coarser table is worth to a finer one
    em_steps: int = 20
    overlap: float = (
        0.6  # a nucleus shows in colours and shape alike: their sum's factor; stripe82x
    )
