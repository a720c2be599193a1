"""The figure of n(z): a panel for each bin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from photzplug.report import drawing

_INFERRED: drawing.Style = {"color": drawing.BLUE, "linewidth": 1.2}
_STACK: drawing.Style = {"color": drawing.VERMILION, "linewidth": 0.8, "linestyle": "--"}
_SHADES = {"95": "#D4E7F2", "68": "#99C7E0"}
_SHOWN = 0.99  # of a bin's sources


def draw(
    labels: Sequence[str],
    edges: np.ndarray,
    density: np.ndarray,
    stack: np.ndarray,
    band: Mapping[str, np.ndarray],
) -> Figure:
    """Draw what a `RedshiftDistribution` has under these names."""
    legend = [("n(z)", _INFERRED)]
    legend += [(f"{level}%", {"color": shade, "linewidth": 6}) for level, shade in _SHADES.items()]
    legend += [("sum of P(z)", _STACK)]
    figure, panels = drawing.sheet(
        len(labels), 2 if len(labels) < 5 else 3, "$z$", "Share per unit $z$", legend
    )
    below = np.cumsum(density * np.diff(edges), axis=1)
    reach = edges[1:][(below < _SHOWN * below[:, -1:]).sum(axis=1)]
    for place, (axes, label) in enumerate(zip(panels, labels, strict=True)):
        total = below[place, -1]
        for level, shade in _SHADES.items():
            low, high = (band[f"{side}{level}"][place] / total for side in "lu")
            axes.stairs(high, edges, baseline=low, fill=True, color=shade, linewidth=0)
        axes.stairs(density[place] / total, edges, **_INFERRED)
        axes.stairs(stack[place] / total, edges, **_STACK)
        axes.set_xlim(0, 1.1 * reach[place])
        drawing.start_at_zero(axes, 0)
        drawing.title(axes, label, round(total))
    return figure
