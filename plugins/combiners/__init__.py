"""Ways to merge members into one P(z)."""

from photzplug import Combiner, hookimpl

from .averaging import ModelAveraging, ModelCombination, Switch
from .hierarchical import Hierarchical
from .pool import Pool


@hookimpl
def photzplug_combiners() -> list[type[Combiner]]:
    return [Hierarchical, Pool, ModelAveraging, ModelCombination, Switch]
