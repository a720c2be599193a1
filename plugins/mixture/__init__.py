"""The default estimator: an ensemble of mixture density networks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from photzplug import hookimpl

if TYPE_CHECKING:
    from photzplug import Estimator
    from photzplug.plugins.mixture.regressor import MixtureRegressor

__all__ = ["MixtureRegressor"]


@hookimpl
def photzplug_estimators() -> list[type[Estimator]]:
    from photzplug.plugins.mixture.estimator import MixtureEstimator

    return [MixtureEstimator]


def __getattr__(name: str) -> Any:
    # scikit-learn is slow to import, and only the regressor needs it.
    if name == "MixtureRegressor":
        from photzplug.plugins.mixture.regressor import MixtureRegressor

        return MixtureRegressor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
