"""An SED model as plain arrays and numbers, and back."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.parameters import Parameters
from photzplug.plugins.sed.passbands import Passbands
from photzplug.plugins.sed.photometry import Noise
from photzplug.plugins.sed.population import Population
from photzplug.plugins.sed.projection import Projection
from photzplug.plugins.sed.settings import Settings

State = dict[str, Any]

# The folds of one model share a projection, which is most of their memory.
_projections: WeakValueDictionary[bytes, Projection] = WeakValueDictionary()


def shared_state(model: SedModel) -> State:
    """All that prediction needs, but for the parameters, which differ between folds."""
    projection = model.projection
    state = {
        "population": dict(vars(projection.population)),
        "passbands": dict(vars(projection.passbands)),
        "noise": dict(vars(model.noise)),
        "settings": dict(vars(model.settings)),
        "reference": model.reference,
    }
    _projections[_identity(state)] = projection
    return state


def restore(shared: State, parameters: State) -> SedModel:
    identity = _identity(shared)
    if (projection := _projections.get(identity)) is None:
        projection = _projections[identity] = Projection(
            Population(**shared["population"]), Passbands(**shared["passbands"])
        )
    noise, settings = Noise(**shared["noise"]), Settings(**shared["settings"])
    return SedModel(projection, Parameters(**parameters), shared["reference"], noise, settings)


def _identity(shared: Mapping[str, Any]) -> bytes:
    digest = hashlib.sha256()
    for part in ("population", "passbands"):
        for name, value in sorted(shared[part].items()):
            digest.update(name.encode() + np.asarray(value).tobytes())
    return digest.digest()


class Cache:
    """Holds a model for threads to share. It is empty again after pickling."""

    def __init__(self, model: SedModel | None = None) -> None:
        self._model, self._lock = model, Lock()

    def __reduce__(self) -> tuple[type[Cache], tuple[()]]:
        return Cache, ()

    def get(self, make: Callable[[], SedModel]) -> SedModel:
        with self._lock:
            self._model = self._model or make()
            self._model.mixture  # noqa: B018 (built here, so that only one thread builds it)
            return self._model
