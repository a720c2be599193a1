"""The default estimator: an ensemble of Gaussian mixtures gated by GPz's basis functions."""

from photzplug import Estimator, hookimpl


@hookimpl
def photzplug_estimators() -> list[type[Estimator]]:
    from photzplug.plugins.mixture.estimator import MixtureEstimator

    return [MixtureEstimator]
