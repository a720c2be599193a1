"""Made-up sources and members whose true errors are known."""

from dataclasses import replace

import numpy as np

from photzplug import GALAXY, Gaussians, Grid, Member, Panel, PDFs, Sources, Training

GRID = Grid.uniform(0, 4, 0.01)


def make_sources(magnitudes, z, is_agn=None):
    """`magnitudes` has a column per band, the first being the reference; NaN is not observed."""
    magnitudes = np.reshape(magnitudes, (len(z), -1))
    flux = 10 ** (0.4 * (23.9 - magnitudes))
    populations = {GALAXY: np.ones(len(z), bool)}
    if is_agn is not None:
        populations = {"agn": is_agn, GALAXY: ~is_agn}
    return replace(
        Sources.from_ids(np.arange(len(z))),
        bands=tuple("abcdef"[: flux.shape[1]]),
        reference_band="a",
        flux=flux,
        error=np.where(np.isnan(flux), np.nan, 0.1),
        state=2 * np.isnan(flux).astype(np.uint8),
        z_spec=np.asarray(z, float),
        populations=populations,
    )


def make_training(sources):
    n = len(sources)
    return Training(sources, np.ones(n), np.zeros(n, bool), sources[:0], np.random.default_rng(0))


class World:
    """Sources with redshifts spread evenly from 0.7 to 3.3. The first 30% are AGN."""

    def __init__(self, n_rows, seed):
        self.rng = np.random.default_rng(seed)
        self.z = self.rng.uniform(0.7, 3.3, n_rows)
        self.magnitude = self.rng.uniform(18, 24, n_rows)
        self.is_agn = np.arange(n_rows) < 0.3 * n_rows

    def gaussians(self, error, claimed=None, bias=0.0):
        mean = self.z + bias + error * self.rng.standard_normal(len(self.z))
        return Gaussians(mean, np.broadcast_to(error if claimed is None else claimed, mean.shape))

    def member(self, kind, error, claimed=None, bias=0.0):
        return kind, self.gaussians(error, claimed, bias).on(GRID)

    def panel(self, *members, novelty=0.0):
        n = len(self.z)
        return Panel(
            make_sources(self.magnitude, self.z, self.is_agn),
            [Member(f"m{i}", kind, pdfs) for i, (kind, pdfs) in enumerate(members)],
            PDFs.from_density(GRID, np.ones((n, len(GRID)))),
            self.magnitude,
            np.full(n, novelty),
        )


def halves(panel):
    return panel[np.arange(0, len(panel), 2)], panel[np.arange(1, len(panel), 2)]


def without(member, rows):
    kind, pdfs = member
    return kind, PDFs.from_density(GRID, pdfs.values, present=~rows)


def width(pdfs):
    low, high = pdfs.quantiles([0.158655, 0.841345]).T
    return (high - low) / 2


def log_score(pdfs, panel):
    return -np.log(pdfs.density_at(panel.sources.z_spec) + 1e-6).mean()
