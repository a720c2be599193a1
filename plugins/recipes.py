"""Named sets of defaults."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from photzplug import GALAXY, Recipe, hookimpl


@hookimpl
def photzplug_recipes() -> list[type[Recipe]]:
    return [Default, Duncan2018]


class Default(Recipe):
    """Mixture density networks and, given filters, the SED model, in a pool with fitted weights."""

    name = "default"

    def defaults(self, populations: Sequence[str]) -> dict[str, Any]:
        return {
            "weighting": "none",
            "prior": {"plugin": "magnitude", "components": 2, "tail": 0.01},
            "estimators": {"mixture": "mixture"},
            "combiner": "pool",
            "cautious_combiner": "hierarchical",
            "baselines": {"switch": "switch"},
            "classes": "network",
        }

    def defaults_with_filters(self, populations: Sequence[str]) -> dict[str, Any]:
        defaults = self.defaults(populations)
        defaults["estimators"]["sed"] = "sed"
        return defaults


class Duncan2018(Recipe):
    """GPz for each population, merged with the templates as in Duncan et al. (2018b)."""

    name = "duncan2018"

    def defaults(self, populations: Sequence[str]) -> dict[str, Any]:
        estimators = {
            f"gpz_{name}": {
                "plugin": "gpz",
                "population": name,
                "band_choice": "best_five" if name == GALAXY else "grow",
            }
            for name in populations
        }
        return {
            "weighting": "lima",
            "prior": {"plugin": "magnitude"},
            "estimators": estimators,
            "combiner": "hierarchical",
            "cautious_combiner": "hierarchical",
            "baselines": {"switch": "switch"},
            "classes": "network",
            "fitting": {
                "folds": 10,
                "calibrate_consensus": False,
                "unflagged": 0,
            },
        }
