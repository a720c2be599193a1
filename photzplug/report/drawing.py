"""The look of the figures. Layouts are in inches: constrained layout makes a report 30% slower."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from photzplug.errors import OutputError
from photzplug.report.section import printable

Style = Mapping[str, Any]
Legend = Sequence[tuple[str, Style]]

FORMATS = ("png", "pdf", "svg", "eps", "jpg", "jpeg")
FONT, FONT_SIZE = "DejaVu Sans", 8
PAGE_WIDTH, LEAST_WIDTH, WIDEST_PANEL = 7.1, 4.4, 3.7
LONGEST_NAME = 26

# From the colour-blind-safe sets of Okabe & Ito and of Paul Tol.
BLACK, BLUE, VERMILION, GREY, ORANGE = "#000000", "#0072B2", "#D55E00", "#888888", "#E69F00"
MEMBER_COLOURS = (
    ORANGE, "#009E73", "#CC79A7", "#56B4E9", "#882255", "#999933", "#332288", "#44AA99", "#AA4499",
)  # fmt: skip
GUIDE: Style = {"color": "0.4", "linewidth": 0.6, "linestyle": "--"}

# The least that an axis spans, so that noise is not blown up into a trend.
LEAST_SPANS = {"magnitude": 1.0, "redshift": 0.1, "dex": 0.5}
LEAST_SCATTER, LEAST_PERCENT = 0.01, 1.0

Z_SPEC, Z_PHOT = r"$z_\mathrm{spec}$", r"$z_\mathrm{phot}$"
SCATTER, OUTLIERS = r"$\sigma_\mathrm{NMAD}$", "Outliers (%)"


def member_style(place: int) -> Style:
    """The line of the member at this `place` in the list."""
    lap, colour = divmod(place, len(MEMBER_COLOURS))
    dashes = ("-", "--", "-.", ":")[lap % 4]
    return {"color": MEMBER_COLOURS[colour], "linestyle": dashes, "linewidth": 1.0}


def plain(name: str, longest: int = LONGEST_NAME) -> str:
    """A user's `name`, to draw: cut to `longest`, never read as mathematics, and in the font."""
    text = "".join(
        char if ord(char) in _glyphs() else ascii(char)[1:-1] for char in printable(name)
    )
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-((longest - 1) // 2) :]}"
    return text.replace("$", r"\$")


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(get_font(findfont(FONT)).get_charmap())


def sheet(
    n_panels: int,
    n_columns: int,
    x_label: str | Sequence[str],
    y_label: str | Sequence[str],
    legend: Legend = (),
    *,
    square: bool = False,
    left: float = 0.58,
    height: float = 1.5,
) -> tuple[Figure, list[Axes]]:
    """Make a figure with empty panels, under a legend.

    Args:
        n_panels: How many.
        n_columns: The most in a row.
        x_label: One that all share, or one for each panel.
        y_label: Likewise.
        legend: Each entry's label and style.
        square: Whether the panels are as high as they are wide.
        left: The margin for the labels, in inches.
        height: Of a panel that is not square, in inches.

    Returns:
        The figure, and its panels in reading order.
    """
    n_columns = min(n_columns, n_panels)
    n_rows = -(-n_panels // n_columns)
    own_x, own_y = not isinstance(x_label, str), not isinstance(y_label, str)
    across, down = 0.62 if own_y else 0.42, 0.68 if own_x else 0.48
    width = (PAGE_WIDTH - left - 0.15 - across * (n_columns - 1)) / n_columns
    width = min(width, 2.3 if square else WIDEST_PANEL)
    height = width if square else height
    used = left + 0.15 + n_columns * (width + across) - across
    total_width = max(used, LEAST_WIDTH)
    left += (total_width - used) / 2

    entry_width = 0.5 + 0.068 * max((len(label) for label, _ in legend), default=0)
    legend_columns = max(int(total_width / entry_width), 1)
    legend_rows = -(-len(legend) // legend_columns)
    top = 0.27 + (0.17 * legend_rows + 0.08 if legend else 0)
    total_height = top + n_rows * (height + down) - down + 0.46

    figure = Figure((total_width, total_height))
    figure.set_layout_engine("none")
    panels = []
    for place in range(n_panels):
        row, column = divmod(place, n_columns)
        x, y = left + column * (width + across), total_height - top - row * (height + down) - height
        box = x / total_width, y / total_height, width / total_width, height / total_height
        axes = _panel(figure, box)
        axes.xaxis.set_label_coords(0.5, -0.24 / height)
        axes.yaxis.set_label_coords(-0.38 / width, 0.5)
        if own_x or place + n_columns >= n_panels:
            axes.set_xlabel(x_label[place] if own_x else str(x_label), size=FONT_SIZE)
        if own_y or column == 0:
            axes.set_ylabel(y_label[place] if own_y else str(y_label), size=FONT_SIZE)
        panels.append(axes)
    if legend:
        figure.legend(
            [Line2D([], [], **style) for _, style in legend],
            [f" {label}" for label, _ in legend],  # a leading underscore would hide the entry
            loc="upper center",
            ncols=-(-len(legend) // legend_rows),
            frameon=False,
            fontsize=FONT_SIZE,
            handletextpad=0.3,
            columnspacing=1.4,
        )
    return figure, panels


def _panel(figure: Figure, box: tuple[float, float, float, float]) -> Axes:
    axes = figure.add_axes(box)
    axes.tick_params(labelsize=FONT_SIZE - 1, length=2.5, width=0.6, pad=2)
    axes.spines[:].set_linewidth(0.6)
    axes.set_title("", y=1)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(_tick_label)
    return axes


def _tick_label(value: float, _: object = None) -> str:
    return f"{round(value, 10) + 0:g}".replace("-", "\N{MINUS SIGN}")


def title(axes: Axes, name: str, n_rows: int | None = None) -> None:
    """Head `axes` with `name`, shortened to fit, and with the count `n_rows` if it is given."""
    count = "" if n_rows is None else f" (n = {n_rows:,})"
    room = int(axes.bbox.width / axes.figure.dpi * 18) + 4 - len(count)
    axes.set_title(plain(name, max(room, 10)) + count, size=FONT_SIZE - 0.5, y=1, pad=4)


def corner_note(axes: Axes, text: str) -> None:
    """Write `text` in the top left corner of `axes`."""
    backing = {"facecolor": "white", "alpha": 0.8, "edgecolor": "none", "pad": 1}
    note = axes.text(0.04, 0.96, text, transform=axes.transAxes, va="top", size=FONT_SIZE - 1.5)
    note.set(bbox=backing, zorder=1.5)  # under the points: the worst outliers lie in this corner


def redshift_ticks(axis: Axis, z_max: float) -> None:
    """Label an `axis` of ln(1 + z) in z, up to `z_max`."""
    ticks = np.array([0, 0.5, 1, 2, 3, 5, 7, 10, 20, 50])
    if z_max < 1.5:
        ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, z_max))
    ticks = ticks[ticks <= z_max]
    axis.set_ticks(np.log1p(ticks), [_tick_label(tick) for tick in ticks])


def start_at_zero(axes: Axes, least_top: float) -> None:
    """Run the y axis of `axes` from 0 to just past the data, and at least to `least_top`."""
    axes.set_ylim(0, max(1.08 * axes.dataLim.y1, least_top))


def span_at_least(axes: Axes, quantity: str) -> None:
    """Widen the x axis of `axes` to the least span for a `quantity`, once the data are drawn."""
    low, high = axes.get_xlim()
    extra = max(LEAST_SPANS[quantity] - (high - low), 0) / 2
    axes.set_xlim(low - extra, high + extra)


def holding(values: np.ndarray) -> tuple[float, float]:
    """The limits of an axis of magnitudes or colours that holds all the `values`."""
    margin = max(0.04 * np.ptp(values) + 0.05, (LEAST_SPANS["magnitude"] - np.ptp(values)) / 2)
    return values.min() - margin, values.max() + margin


def leave_blank(axes: Axes) -> None:
    """Say in `axes`, which must keep its place in a grid, that it has too few sources."""
    axes.set(xticks=[], yticks=[])
    corner_note(axes, "Too few sources")


def log_ticks(axes: Axes) -> None:
    """Make the y axis of `axes` logarithmic, with plain numbers, once the data are drawn."""
    axes.set_yscale("log")
    axes.minorticks_off()
    low, high = axes.get_ylim()
    low, high = min(low, np.sqrt(low * high / 6)), max(high, np.sqrt(low * high * 6))
    steps = (1, 2, 5) if high < 100 * low else (1,)
    ticks = np.outer(10.0 ** np.arange(-6, 3), steps).ravel()
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    axes.set_yticks(ticks, [_tick_label(tick) for tick in ticks])
    axes.set_ylim(low, high)


def wavelength_ticks(axes: Axes, low: float, high: float) -> None:
    """Run the x axis of `axes` from `low` to `high`, logarithmically and with plain numbers."""
    axes.set_xscale("log")
    axes.minorticks_off()
    steps = (1, 2, 5) if high > 8 * low else (1, 1.5, 2, 3, 4, 6, 8)
    ticks = np.outer(10.0 ** np.arange(-2, 4), steps).ravel()
    axes.set_xticks(ticks, [_tick_label(tick) for tick in ticks])
    axes.set_xlim(low, high)


def format_of(path: Path) -> str:
    """The format of a figure that the suffix of `path` gives."""
    if (file_format := path.suffix[1:].lower()) not in FORMATS:
        raise OutputError(f"{path}: end the figure's name in one of .{', .'.join(FORMATS)}")
    return file_format


def save(figure: Figure, target: Path | IO[bytes], file_format: str) -> None:
    """Write `figure` to `target` in a `file_format` such as "pdf"."""
    for text in figure.findobj(Text):
        # Astronomers' own settings often send all text through LaTeX, which names would break.
        text.set_usetex(False)
        text.set_parse_math(True)
        text.set_fontfamily(FONT)
    figure.savefig(target, format=file_format, dpi=200)
