"""What labels say of the odds between two classes, however unevenly the classes were labelled."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from photzplug.plugins.classifier.colours import Located
from photzplug.plugins.classifier.networks import Networks
from photzplug.plugins.classifier.settings import Settings
from photzplug.toolkit import loglinear

_CERTAIN = 50.0  # the ln likelihood ratio of a label


@dataclass(frozen=True)
class Contrast:
    """ln odds = e + w (h - l(m) + s(m) - e), where e is that of the estimators.

    Networks learn h from the labels. It holds the two sides' odds among the labels, l(m), a line
    in magnitude that only tells how they were chosen. The odds in the catalogue, s(m), take its
    place, as in Saerens, Latinne & Decaestecker (2002). The weight w falls to 0 away from the
    labels. With no estimators, e is s(m), moved by the source's shape.

    Attributes:
        networks: The fields of `Networks`.
        centres: The colours of some labelled sources.
        counts: How many labels each of those stands for.
        magnitudes: The range that has labels on both sides.
        with_brightness: Whether the networks and the lines use the magnitude. They do only if
            both sides have many labels, at much the same magnitudes.
        trust: The greatest w.
        among_labels: l(m): its value in the middle of `magnitudes`, and its slope.
        in_catalogue: s(m), likewise.
    """

    networks: dict[str, Any]
    centres: np.ndarray
    counts: np.ndarray
    magnitudes: np.ndarray
    with_brightness: bool
    trust: float
    among_labels: np.ndarray
    in_catalogue: np.ndarray

    @classmethod
    def fit(
        cls,
        rows: Located,
        sides: np.ndarray,
        weights: np.ndarray,
        settings: Settings,
        rng: np.random.Generator,
    ) -> Contrast:
        """Learn from labelled rows, and find the shares from the others too.

        Args:
            rows: The sources.
            sides: 1 or -1 for a labelled row, and 0 for the others.
            weights: How many of the catalogue's rows, of either side, each stands for.
            settings: The tuned numbers.
            rng: For the networks and the centres.
        """
        alone, groups = rows.ln_odds is None, [np.flatnonzero(sides == side) for side in (1, -1)]
        n_rarer, labelled = min(map(len, groups)), sides != 0
        ordered = [np.sort(rows.magnitude[group]) for group in groups]
        cumulative = [np.searchsorted(own, rows.magnitude) / len(own) for own in ordered]
        with_brightness = bool(
            n_rarer >= settings.labels_for_brightness
            and abs(cumulative[0] - cumulative[1]).max() < settings.most_imbalance
        )
        magnitudes = np.sort([max(own[0] for own in ordered), min(own[-1] for own in ordered)])
        # Where one side's labels stop, the networks would learn that the side itself does.
        taught = labelled & (
            (rows.magnitude == rows.magnitude.clip(*magnitudes)) | (not with_brightness)
        )
        inputs = rows.inputs(with_brightness)
        networks = Networks.fit(inputs[taught], sides[taught] > 0, settings, rng)
        drawn = [rng.permutation(group)[: settings.n_centres // 2] for group in groups]
        counts = [np.full(len(d), len(g) / len(d)) for d, g in zip(drawn, groups, strict=True)]
        contrast = cls(
            vars(networks),
            rows.colours[np.concatenate(drawn)],
            np.concatenate(counts, dtype=np.float32),
            magnitudes,
            with_brightness,
            1.0 if alone else n_rarer / (n_rarer + settings.half_labels),
            np.zeros(2),
            np.zeros(2),
        )
        line, fading = contrast._line(rows), contrast._fading(rows, settings)
        among_labels = _fit_line(line, _CERTAIN * sides, taught, settings)
        ln_ratio = networks.ln_odds(inputs) - line @ among_labels
        evidence = np.where(labelled, _CERTAIN * sides, ln_ratio)
        counted = weights * np.where(labelled, fading, contrast._reach(rows, settings))
        in_catalogue = _fit_line(line, evidence, counted, settings)
        return replace(contrast, among_labels=among_labels, in_catalogue=in_catalogue)

    def ln_odds(self, rows: Located, settings: Settings) -> np.ndarray:
        line = self._line(rows)
        learned = Networks(**self.networks).ln_odds(rows.inputs(self.with_brightness))
        learned += line @ (self.in_catalogue - self.among_labels)
        start = line @ self.in_catalogue + rows.by_shape if rows.ln_odds is None else rows.ln_odds
        return np.asarray(start + self.trust * self._reach(rows, settings) * (learned - start))

    def _line(self, rows: Located) -> np.ndarray:
        held = rows.magnitude.clip(*self.magnitudes) - self.magnitudes.mean()
        return np.column_stack([np.ones(len(held)), held * self.with_brightness])

    def _fading(self, rows: Located, settings: Settings) -> np.ndarray:
        beyond = rows.magnitude - rows.magnitude.clip(*self.magnitudes)
        return np.asarray(np.exp(-((beyond / settings.fading) ** 2) / 2))

    def _reach(self, rows: Located, settings: Settings) -> np.ndarray:
        """1 among the labels, and 0 far from them in colour or magnitude."""
        ours, theirs = self.centres / settings.colour_width, rows.colours / settings.colour_width
        nearness = theirs @ ours.T
        nearness -= np.einsum("ij,ij->i", theirs, theirs)[:, None] / 2
        nearness -= np.einsum("ij,ij->i", ours, ours) / 2
        neighbours = np.exp(nearness.clip(-30, 0, out=nearness), out=nearness) @ self.counts
        share = neighbours / (neighbours + settings.half_neighbours)
        return np.asarray(share * self._fading(rows, settings))


def _fit_line(
    line: np.ndarray, evidence: np.ndarray, counts: np.ndarray, settings: Settings
) -> np.ndarray:
    """The likeliest prior ln odds, as a `line`, where `evidence` is each row's ln L1 / L0."""
    from scipy.optimize import minimize

    spreads = np.array([settings.level_spread, settings.slope_spread])

    def loss(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
        prior = line @ unknowns
        misfit = np.logaddexp(0, prior) - np.logaddexp(0, prior + evidence) + evidence.clip(0)
        slope = (counts * (loglinear.logistic(prior) - loglinear.logistic(prior + evidence))) @ line
        pull = unknowns / spreads**2
        return counts @ misfit + unknowns @ pull / 2, slope + pull

    return np.asarray(minimize(loss, np.zeros(2), jac=True, method="L-BFGS-B").x)
