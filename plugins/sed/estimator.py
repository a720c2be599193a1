"""The estimator plugin."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator

from photzplug import (
    BestSed,
    Estimator,
    InputError,
    MemberKind,
    OutputColumn,
    PhotometryFit,
    Prediction,
    Sources,
    Survey,
    Training,
)
from photzplug.plugins.sed import calibration, diagnostics, learning, state
from photzplug.plugins.sed.calibration import MIN_BANDS
from photzplug.plugins.sed.matches import Matches
from photzplug.plugins.sed.model import COLUMNS, SedModel
from photzplug.plugins.sed.population import SHIPPED, Population
from photzplug.plugins.sed.settings import Settings
from photzplug.plugins.sed.templates import with_templates
from photzplug.toolkit import wavelength_unit

_listed = BeforeValidator(lambda value: [value] if isinstance(value, str | Path) else value)


@dataclass
class SedEstimator(Estimator):
    """P(z) from a physical model of galaxies, AGN and stars. It needs filters, but no spectra.

    Attributes:
        bands: The bands to use. By default, all that have a filter.
        templates: Files of rest wavelength and flux, which become further components.
        template_flux: What their second column holds.
        template_unit: That of their wavelengths, if it is not Angstrom and no header gives it.
        population_file: A population file to use in place of the one that is shipped.
        offsets_: Each band's offset and scatter; see `diagnostics.summarise`.
        residuals_: The residuals against rest wavelength; see the same.
    """

    name: ClassVar[str] = "sed"
    kind: ClassVar[MemberKind] = "template"
    needs_spectra: ClassVar[bool] = False
    self_calibrated: ClassVar[bool] = True

    bands: Annotated[tuple[str, ...], _listed] | None = None
    templates: Annotated[tuple[Path, ...], _listed] = ()
    template_flux: Annotated[
        Literal["f_lambda", "f_nu"], BeforeValidator(lambda value: str(value).casefold())
    ] = "f_lambda"
    template_unit: Annotated[str, BeforeValidator(wavelength_unit)] | None = None
    population_file: Path | None = None

    def __post_init__(self) -> None:
        self._cache = state.Cache()

    def output_columns(self) -> tuple[OutputColumn, ...]:
        return COLUMNS

    def prepare(self, survey: Survey) -> None:
        sources, rng = survey.sources, survey.rng
        population = with_templates(
            Population.load(self.population_file or SHIPPED),
            [Path(path) for path in self.templates],
            self.template_flux == "f_lambda",
            self.template_unit,
        )
        reddest = np.exp(population.ln_wavelength[-1])
        offered = [sources.bands[i] for i in sources.band_indices(self.bands or sources.bands)]
        curves = {band: sources.filters[band] for band in offered if band in sources.filters}
        filters = {band: curve for band, curve in curves.items() if curve.pivot < reddest}
        if len(filters) < MIN_BANDS:
            raise InputError(
                f"the sed estimator needs {MIN_BANDS} bands with a filter below "
                f"{reddest / 1e4:.0f} um, but has {len(filters)}. Give each band one, such as "
                'filter = "sdss_r0"'
            )
        model = calibration.uncalibrated(sources, filters, population, Settings())
        self._sample = calibration.sample(model, sources, rng)
        model = calibration.self_calibrate(model, self._sample, rng)
        self.bands_, self.shared_ = list(filters), state.shared_state(model)
        self._adopt(model)
        matches = Matches.drawn(model, model.rows(*self._sample), rng)
        self.offsets_, self.residuals_ = diagnostics.summarise(model, self._sample, matches)

    def fit(self, training: Training) -> None:
        spectra = learning.Spectra.of(self.model, training.sources, training.rng)
        if len(spectra.u):
            self._adopt(model := learning.learn(self.model, spectra, self._sample, training.rng))
        if len(spectra.u) >= self.model.settings.spectra_to_show:
            self.offsets_, self.residuals_ = diagnostics.summarise(
                model, spectra.photometry, spectra.match(model)
            )

    def predict(self, sources: Sources) -> Prediction:
        return Prediction(*self.model.predict(sources))

    def best_sed(self, source: Sources, z: float) -> BestSed:
        """The likeliest SED of one source at the redshift `z`, with its band fluxes."""
        return diagnostics.best_sed(self.model, source, z)

    def photometry_fit(self) -> PhotometryFit:
        return PhotometryFit(self.bands_, self.offsets_, self.residuals_)

    @property
    def model(self) -> SedModel:
        return self._cache.get(lambda: state.restore(self.shared_, self.parameters_))

    def _adopt(self, model: SedModel) -> None:
        """Only rebinds attributes, since the folds are shallow copies."""
        self.parameters_: dict[str, np.ndarray] = dict(vars(model.parameters))
        self.notes_ = diagnostics.irreconcilable(model)
        self._cache = state.Cache(model)
