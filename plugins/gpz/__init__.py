"""GPz, the sparse Gaussian process of Almosallam et al. (2016)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from photzplug import hookimpl

if TYPE_CHECKING:
    from photzplug import Estimator


@hookimpl
def photzplug_estimators() -> list[type[Estimator]]:
    from photzplug.plugins.gpz.estimator import GPz

    return [GPz]
