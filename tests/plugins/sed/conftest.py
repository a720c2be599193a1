from dataclasses import replace

import numpy as np
import pytest

from photzplug.plugins.sed import calibration
from photzplug.plugins.sed.population import Population
from photzplug.plugins.sed.settings import Settings
from photzplug.testing import example_sources


@pytest.fixture(scope="session")
def sed_sources():
    """The demo's simulation, which owes nothing to the SED model."""
    return example_sources(600)


@pytest.fixture(scope="session")
def sed_model(sed_sources):
    """Uncalibrated, and quicker to calibrate than the default."""
    settings = Settings(sample_rows=600, stages=2)
    return calibration.uncalibrated(sed_sources, sed_sources.filters, Population.load(), settings)


@pytest.fixture(scope="session")
def calibrate(sed_model):
    def calibrate(sources):
        rng = np.random.default_rng(0)
        model = replace(sed_model)
        return calibration.self_calibrate(model, calibration.sample(model, sources, rng), rng)

    return calibrate


@pytest.fixture(scope="session")
def calibrated(calibrate, sed_sources):
    return calibrate(sed_sources)


@pytest.fixture(scope="session")
def z_errors():
    def z_errors(model, sources):
        z = model.predict(sources)[0].summarise()["z1_median"]
        return abs(z - sources.z_spec) / (1 + sources.z_spec)

    return z_errors
