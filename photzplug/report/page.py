"""Gathers the sections into one page, and saves each beside it."""

from __future__ import annotations

from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from photzplug.metrics.classes import ClassValidation
from photzplug.metrics.validation import Validation
from photzplug.report import (
    calibration,
    catalogue,
    classes,
    comparison,
    cuts,
    photometry,
    radio,
    reliability,
    samples,
    stacks,
    tables,
    trends,
    verdict,
)
from photzplug.report.exhibits import Entry, Exhibits
from photzplug.report.overview import Overview
from photzplug.report.report_data import MOST_ROWS, ReportData
from photzplug.storage.names import REPORT
from photzplug.subprocesses import Subprocesses

SCORES = Entry("scores", "Scores of every method", tables.scores, "Table 2")
CONTENTS = {
    "Accuracy": [
        SCORES,
        Entry("against_members", "The output against each rival", tables.against_members),
        Entry("against_columns", "The output against other photo-z", tables.against_columns),
        Entry("photoz", "Photometric against true redshift", comparison.point_estimates, "Fig. 3"),
        Entry("stacked_pz", "Stacked P(z)", stacks.stacked, "Fig. 6", local=True),
        Entry("by_redshift", "Scores against redshift", trends.against_redshift, "Figs 7 and 13"),
        Entry("by_photoz", "Scores against photometric redshift", trends.against_photo_z),
        Entry("by_magnitude", "Scores against magnitude", trends.against_magnitude, "Fig. 8"),
        Entry("peak_width", "Peak width against magnitude", trends.peak_widths, "Fig. 9"),
        Entry("switch", "Each consensus against the baselines", tables.switch, "section 4.1"),
    ],
    "Calibration": [
        Entry("qq_members", "Q-Q before and after calibration", calibration.qq_members, "Fig. 4"),
        Entry("qq_populations", "Q-Q by population", calibration.qq_populations),
        Entry("pit", "PIT histogram", calibration.pit),
        Entry("nz", "Redshift distributions", calibration.distributions),
    ],
    "Choosing cuts": [
        Entry("cuts", "Outliers against the share kept", cuts.curves),
        Entry("outlier_cuts", "Cuts on p_outlier", cuts.for_targets),
        Entry("cut_limits", "Cuts on the 68% width", cuts.on_width),
        Entry("flags", "Flags", reliability.flag_table),
        Entry("trust", "Each member's share", reliability.member_shares),
        Entry("worst_outliers", "The worst outliers", reliability.worst_outliers, local=True),
    ],
    "The sample": [
        Entry("overlap", "Overlap of the populations", samples.overlap, "Fig. 1"),
        Entry(
            "weighting",
            "Magnitudes before and after weighting",
            samples.weighting,
            "Fig. 2",
            local=True,
        ),
        Entry("reweighted", "Scores reweighted to the catalogue", tables.reweighted, local=True),
        Entry("colours", "Colours against redshift", samples.colours, "Fig. 5"),
    ],
    "Radio sources": [
        Entry("radio_subsamples", "Radio subsamples", radio.subsamples, "Figs 10 and 14"),
        Entry("radio_luminosity", "Scores against luminosity", radio.against_luminosity, "Fig. 11"),
        Entry("radio_flux", "Scores against flux density", radio.against_flux, "Fig. 12"),
    ],
}
# These show sources one by one, so they mislead no one however few there are.
FEW_SPECTRA = [
    Entry("photoz", "Photometric against true redshift", comparison.few_spectra),
    Entry("worst_outliers", "The worst outliers", reliability.worst_outliers, local=True),
]

# These are made from an `Overview`.
CATALOGUE = [
    Entry("catalogue_nz", "Redshift distribution of the catalogue", catalogue.distribution),
    Entry("catalogue_widths", "Widths of P(z)", catalogue.widths),
    Entry("catalogue_flags", "Flags in the catalogue", catalogue.flags),
]
PHOTOMETRY = [
    Entry("band_offsets", "Offsets of the bands", photometry.offsets),
    Entry("bands", "Offsets, scatters and errors", photometry.offset_table),
    Entry("residuals", "Residuals against rest-frame wavelength", photometry.residuals),
    Entry("chi_square", "Goodness of fit", catalogue.chi_squares),
]

# These are made from a `ClassValidation`.
CLASSES = [
    Entry("class_counts", "Stars, galaxies and quasars", classes.counts),
    Entry("class_magnitudes", "Classes against magnitude", classes.against_magnitude),
    Entry("class_colours", "Classes in colour", classes.colour_plane),
    Entry("class_confusion", "Classes against labels", classes.confusion),
    Entry("class_reliability", "Calibration of the classes", classes.reliability),
]


def write_report(
    validation: Validation | None, folder: Path, title: str, overview: Overview | None = None
) -> None:
    """Write report.html, and in figures/ a PDF of each figure and an ECSV of all numbers.

    Args:
        validation: The scores, from a fit or from `evaluate`. None if there are no spectra.
        folder: Where to write. It is made if need be.
        title: The page's heading.
        overview: The output for a sample of the whole catalogue, which `run` and `merge` give.
    """
    Report(validation, Subprocesses()).write(folder, title, overview)


class Report:
    """A report in the making. `others` start on the scores' figures at once."""

    def __init__(self, validation: Validation | None, others: Subprocesses) -> None:
        self._validation, self._exhibits = validation, Exhibits(others)
        self._study = study = ReportData(validation) if validation else None
        self._n_scored = study.output.method.present.sum() if study else 0
        if study and self._n_scored >= verdict.LEAST_TO_JUDGE:
            self._exhibits.start([one for entries in CONTENTS.values() for one in entries], study)

    def write(self, folder: Path, title: str, overview: Overview | None = None) -> None:
        """The arguments are those of `write_report`."""
        html, figures = (folder / name for name in REPORT)
        folder.mkdir(parents=True, exist_ok=True)
        content = {"title": title, **self._content(overview, figures)}
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("photzplug.report", "."),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        page = environment.get_template("report.html.jinja").render(
            content, version=version("photzplug")
        )
        html.write_text(page, encoding="utf-8", errors="backslashreplace")

    def _content(self, overview: Overview | None, figures: Path) -> dict[str, Any]:
        validation, study, n_scored = self._validation, self._study, self._n_scored
        notes = validation.notes if validation else overview.notes if overview else ()
        content: dict[str, Any] = {"notes": notes, "statements": {}}
        chapters: dict[str, tuple[list[Entry], ReportData | Overview | ClassValidation]] = {}
        scored = n_scored >= (verdict.LEAST_TO_JUDGE if overview else 1)
        if study and scored:
            content["statements"] = verdict.statements(study)
            content["headline"] = tables.lay_out(verdict.headline_scores(study))
            content["most_rows"] = MOST_ROWS if len(study.z) > MOST_ROWS else None
            chapters = {chapter: (entries, study) for chapter, entries in CONTENTS.items()}
            if n_scored < verdict.LEAST_TO_JUDGE:
                chapters = {"Accuracy": ([SCORES, *FEW_SPECTRA], study)}
        elif overview:
            content["statements"] = verdict.unscored_statements(study, overview)
            if study and n_scored:
                chapters["The spectra"] = FEW_SPECTRA, study
        if overview:
            content["statements"] |= verdict.photometry_statements(overview)
            content["n_sampled"] = len(overview)
            chapters["The catalogue"] = CATALOGUE, overview
            if overview.fits:
                chapters["The photometry"] = PHOTOMETRY, overview
        if (whole := overview or validation) and whole.classes:
            chapters["Classes"] = CLASSES, whole.classes
        if chapters:
            figures.mkdir(exist_ok=True)
        for entries, data in chapters.values():
            self._exhibits.start(entries, data)
        counts, sections = Counter[str](), {}
        for chapter, (entries, _) in chapters.items():
            items = [self._exhibits.publish(entry, figures, counts) for entry in entries]
            if items := [item for item in items if scored or "lacking" not in item]:
                sections[chapter] = items
        return content | {"sections": sections}
