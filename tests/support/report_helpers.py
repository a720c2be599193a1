"""Validations whose true scores are known, made without the pipeline."""

from dataclasses import replace

import numpy as np

from photzplug import Gaussians, Grid, Member, Panel, PDFs, Sources
from photzplug.config.sections import Radio
from photzplug.demo import simulate
from photzplug.demo.spectra import BANDS
from photzplug.metrics.validation import Explanation, Scores, Validation
from photzplug.model.outliers import outlier_mass

GRID = Grid.uniform(0, 7, 0.02)


def simulated_sources(n_rows, seed=0, population="agn", bands=tuple(BANDS)):
    field = simulate(n_rows, seed)
    quasar = field.catalog["is_quasar"]
    return replace(
        Sources.from_ids(field.catalog["id"]),
        bands=bands,
        reference_band=bands[3],
        flux=field.flux,
        error=field.error,
        state=np.where(np.isnan(field.flux), 2, 0).astype(np.uint8),
        z_spec=field.z_true + 0.5,  # far enough from 0 that no Gaussian is cut off
        columns={"radio": field.catalog["radio_flux"]},
        populations={population: quasar, "galaxy": ~quasar},
    )


def noisy_gaussians(z, scatter, width, seed):
    return Gaussians(np.random.default_rng(seed).normal(z, scatter), np.full(len(z), width)).on(
        GRID
    )


def made_validation(n_rows=300, members=("eazy", "gpz"), scatter=0.05, width=0.05, **names):
    """An output of this scatter and stated width, and members with a scatter of 0.1 and 0.4."""
    sources = simulated_sources(n_rows, **names)
    z, magnitude = sources.z_spec, np.nan_to_num(sources.magnitude(), nan=24)
    output = noisy_gaussians(z, scatter, width, 0)
    first, second = noisy_gaussians(z, 0.1, 0.1, 1), noisy_gaussians(z, 0.4, 0.4, 2)
    panel = Panel(
        sources,
        [Member(members[0], "template", first), Member(members[1], "trained", second)],
        PDFs.from_density(GRID, np.ones((n_rows, len(GRID)))),
        magnitude,
        np.zeros(n_rows),
    )
    listed = [("hybrid", "consensus", None, output), ("template", "consensus", None, first)]
    listed += [("trained", "consensus", None, second), ("switch", "baseline", None, first)]
    for member in panel.members:
        listed.append((member.name, "member", member.kind, member.pdfs))
        listed.append((member.name, "uncalibrated", member.kind, member.pdfs.temper(4)))
    methods = [Scores.score(*method, sources) for method in listed]
    methods[0].rows["p_outlier"] = outlier_mass(output, methods[0].rows["z1_median"])
    return Validation(
        GRID,
        sources,
        methods,
        magnitude,
        flags=np.where(np.arange(n_rows) % 5, 0, 8).astype(np.int16),
        weights=np.ones(n_rows),
        trust={members[0]: np.full(n_rows, 0.75), members[1]: np.full(n_rows, 0.25)},
        sample=simulated_sources(400, seed=1, **names),
        sample_flags=np.where(np.arange(400) % 4, 0, 2).astype(np.int16),
        radio=Radio("radio"),
        explain=lambda rows: Explanation(panel[rows], output[rows]),
    )
