"""GPz, the sparse Gaussian process of Almosallam et al. (2016)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from photzplug import hookimpl

if TYPE_CHECKING:
    from photzplug import Estimator
    from photzplug.plugins.gpz.regressor import GPzRegressor

__all__ = ["GPzRegressor"]


@hookimpl
def photzplug_estimators() -> list[type[Estimator]]:
    from photzplug.plugins.gpz.estimator import GPz
    from photzplug.plugins.gpz.gpzpp import GPzPlusPlus

    return [GPz, GPzPlusPlus]


def __getattr__(name: str) -> Any:
    # scikit-learn is slow to import, and only the regressor needs it.
    if name == "GPzRegressor":
        from photzplug.plugins.gpz.regressor import GPzRegressor

        return GPzRegressor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
