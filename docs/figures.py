"""Draws the figures of the method and the tutorial, from the simulated field.

    python docs/figures.py

The PNG files are written beside this script.
"""

import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from astropy.table import Table
from matplotlib import rcParams
from matplotlib.figure import Figure
from PIL import Image

import photzplug
from photzplug.commands.read_back import write_plot
from photzplug.demo import write_field
from photzplug.report import plot_sources

DOCS = Path(__file__).parent
BLUE, ORANGE, GREEN = "#0072B2", "#D55E00", "#009E73"
MEMBER_COLOURS = {"mixture": BLUE, "stellar": ORANGE, "active": GREEN}
TUTORIAL_ROWS, TUTORIAL_IDS = 800, [5, 12, 40]
METHOD_ROWS = 2500


def save(figure, name):
    figure.savefig(DOCS / name, dpi=100)


def shrink(path):
    image = Image.open(path).convert("RGB")
    image.thumbnail((900, 900), Image.Resampling.LANCZOS)
    image.save(path, optimize=True)


def run_field(folder, n_rows, draft=False):
    """Simulate a field and run it. Return the model, its summary and the true redshifts."""
    field = write_field(folder / "inputs", n_rows)
    if draft:  # as the tutorial does
        field.unlink()
        catalog, field = folder / "inputs/catalog.fits", folder / "field.toml"
        subprocess.run(
            [sys.executable, "-m", "photzplug", "init", catalog, "-o", field], check=True
        )
        field.write_text(re.sub(r', filter = "[^"]*"', "", field.read_text()))
    model = photzplug.Job(folder / "out", workers=1, output={"report": False}).run(field)
    z_true = np.asarray(Table.read(folder / "inputs/truth.fits")["z_true"])
    return model, photzplug.read_result(folder / "out").summary, z_true


def draw_stages():
    figure = Figure((8.6, 2.5))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 100), ylim=(0, 30))
    axes.set_axis_off()
    given, fitted = "0.92", "#cfe5f3"
    boxes = {
        "catalogue": (7, 23, "Catalogue:\nphotometry", given),
        "estimator": (25, 23, "SED model and\ntrained estimator", fitted),
        "files": (25, 10, "Other codes'\nP(z) files", given),
        "members": (43, 16.5, "Calibrate\neach member", fitted),
        "prior": (43, 3.5, "Prior, for\nlikelihoods", fitted),
        "combine": (60, 16.5, "Combine\nthe members", fitted),
        "consensus": (77, 16.5, "Calibrate the\nconsensus", fitted),
        "output": (93, 16.5, "P(z), peaks\nand flags", given),
    }
    drawn = {}
    for name, (x, y, text, colour) in boxes.items():
        frame = {"boxstyle": "round,pad=0.5", "facecolor": colour, "edgecolor": "0.4"}
        drawn[name] = axes.text(x, y, text, ha="center", va="center", bbox=frame)
    chain = ["catalogue", "estimator", "members", "combine", "consensus", "output"]
    for start, end in [*pairwise(chain), ("files", "members"), ("prior", "members")]:
        ends = {"patchA": drawn[start].get_bbox_patch(), "patchB": drawn[end].get_bbox_patch()}
        axes.annotate("", boxes[end][:2], boxes[start][:2], arrowprops={"arrowstyle": "->", **ends})
    key = "Blue stages are fitted to the spectroscopic\nredshifts, once for each fold."
    axes.text(99, 3.5, key, ha="right", va="center", color=BLUE)
    save(figure, "stages.png")


def draw_members(out, summary, z_true):
    """The first source of each of three kinds, chosen without regard to how well it came out."""
    quasar, flags = np.asarray(summary["optical_agn"]), np.asarray(summary["flags"])
    kinds = {
        "A galaxy": ~quasar & (flags == 0),
        "A quasar with two peaks": quasar & (flags & photzplug.Flag.SEVERAL_PEAKS > 0),
        "Outside the training data": ~quasar & (flags == photzplug.Flag.OUTSIDE_TRAINING),
    }
    rows = [np.flatnonzero(kind & (summary["n_members"] == 3))[0] for kind in kinds.values()]
    explanation = photzplug.explain(out, summary["id"][rows].tolist())
    z = explanation.consensus.grid.z
    figure = Figure((8.6, 2.9), layout="constrained")
    for place, (axes, title) in enumerate(zip(figure.subplots(1, 3), kinds, strict=True)):
        consensus, truth = explanation.consensus.values[place], z_true[rows[place]]
        axes.fill_between(z, consensus, color="0.8", label="consensus")
        for member in explanation.panel.members:
            colour = MEMBER_COLOURS[member.name]
            axes.plot(z, member.pdfs.values[place], color=colour, label=member.name)
        axes.axvline(truth, color="black", linestyle="--", linewidth=1, label="true redshift")
        reach = max(z[consensus > 0.01 * consensus.max()][-1], truth)
        axes.set(title=title, xlabel="$z$", xlim=(0, 1.4 * reach), ylim=(0, None))
    figure.axes[0].set_ylabel("$P(z)$")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    save(figure, "members.png")


def draw_calibration(methods):
    """The Q-Q curves of the held-out sources."""
    figure = Figure((8.6, 3.2), layout="constrained")
    titles = {
        "uncalibrated": "Members, before calibration",
        "member": "Members, after calibration",
        "consensus": "Consensus",
    }
    panels = dict(zip(titles, figure.subplots(1, 3, sharey=True), strict=True))
    for method in methods:
        if method.role in titles and method.name in (*MEMBER_COLOURS, "hybrid"):
            levels = method.rows["level"][method.present]
            colour = MEMBER_COLOURS.get(method.name, "black")
            panels[method.role].ecdf(levels, color=colour, label=method.name)
    for role, axes in panels.items():
        axes.plot([0, 1], [0, 1], color="0.5", linestyle=":")
        axes.set(title=titles[role], xlabel="HPD credible level", xlim=(0, 1), ylim=(0, 1))
        axes.legend(loc="upper left")
    panels["uncalibrated"].set_ylabel("Fraction of true redshifts inside")
    save(figure, "calibration.png")


def draw_redshifts(summary, z_true):
    figure = Figure((7.2, 3.6), layout="constrained")
    has_spectrum, flagged = np.isfinite(summary["z_spec"]), summary["flags"] != 0
    samples = {"With a spectrum (held out)": has_spectrum, "With no spectrum": ~has_spectrum}
    for axes, title in zip(figure.subplots(1, 2, sharey=True), samples, strict=True):
        for label, rows, colour in (("no flag", ~flagged, BLUE), ("flagged", flagged, ORANGE)):
            rows = rows & samples[title]
            axes.scatter(z_true[rows], summary["z1_median"][rows], 6, colour, label=label)
        axes.plot([0, 5], [0, 5], color="0.5", linestyle=":")
        axes.set(title=title, xlabel="True redshift", xlim=(0, 5), ylim=(0, 5))
    figure.axes[0].set_ylabel("z1_median")
    figure.axes[0].legend(loc="upper left")
    save(figure, "tutorial-redshifts.png")


def main():
    rcParams.update({"font.size": 9, "axes.titlesize": 10, "legend.frameon": False})
    draw_stages()
    with TemporaryDirectory() as folder:
        model, summary, z_true = run_field(Path(folder, "method"), METHOD_ROWS)
        draw_members(Path(folder, "method/out"), summary, z_true)
        draw_calibration(model.validation.methods)
        _, summary, z_true = run_field(Path(folder, "tutorial"), TUTORIAL_ROWS, draft=True)
        draw_redshifts(summary, z_true)
        explanation = photzplug.explain(Path(folder, "tutorial/out"), TUTORIAL_IDS)
        plot_sources(explanation, DOCS / "tutorial-sources.png")
        shrink(DOCS / "tutorial-sources.png")
        out = Path(folder, "tutorial/sed")
        photzplug.Job(out, workers=1).run(Path(folder, "tutorial/inputs/no_spectra.toml"))
        shrink(write_plot(out, list(map(str, TUTORIAL_IDS)), DOCS / "tutorial-seds.png", True))


if __name__ == "__main__":
    main()
