"""What the summary's columns mean, in the words that go into its metadata."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from photzplug.contracts import OutputColumn
from photzplug.model.flags import Flag

FLAG_MEANINGS = {
    Flag.NO_PZ: "no member gave a P(z)",
    Flag.OUTSIDE_TRAINING: "fainter than the spectra, or unlike them",
    Flag.MEMBERS_DISAGREE: "a member finds z1_median unlikely",
    Flag.SEVERAL_PEAKS: "the second peak is not negligible",
    Flag.PRIOR_DOMINATED: "the P(z) is much like the prior",
    Flag.FEW_BANDS: "few bands were measured",
    Flag.EXCLUDED: "passed an exclude cut, so was not trained on",
    Flag.STAR: "likely a star, or labelled as one",
    Flag.ZERO_POINT: "the colours suggest a wrong zero point",
    Flag.OFF_GRID: "much probability lies off the redshift grid",
}
_Z = "src.redshift.phot"
_OWN = {
    "id": ("The source's id, or its row number from 0", "meta.id;meta.main"),
    "z1_median": ("Photometric redshift: median of the primary peak of P(z)", f"{_Z};meta.main"),
    "z1_min": ("Lower edge of the primary peak", f"{_Z};stat.min"),
    "z1_max": ("Upper edge of the primary peak", f"{_Z};stat.max"),
    "z1_area": ("Probability in the primary peak; 0.8 if it is the only one", "stat.probability"),
    "z2_median": ("Median of the secondary peak, if there is one", f"{_Z};stat.median"),
    "z2_min": ("Lower edge of the secondary peak", f"{_Z};stat.min"),
    "z2_max": ("Upper edge of the secondary peak", f"{_Z};stat.max"),
    "z2_area": ("Probability in the secondary peak", "stat.probability"),
    "z_median": ("Median of the whole P(z)", f"{_Z};stat.median"),
    "z_mode": ("Redshift at which P(z) is highest", _Z),
    "z_l68": ("16th percentile of P(z)", f"{_Z};stat.percentile"),
    "z_u68": ("84th percentile of P(z)", f"{_Z};stat.percentile"),
    "n_members": ("How many members gave the source a P(z)", "meta.number"),
    "flags": (
        "Sum of the flags raised: see the table's parameters FLAG1, FLAG2, ...",
        "meta.code.qual",
    ),
    "z_spec": ("Spectroscopic redshift, if there is one", "src.redshift"),
    "z_best": ("z_spec where there is one, and else z1_median", "src.redshift"),
}
_POSITIONS = {"ra": "Right ascension", "dec": "Declination"}


def describe(
    populations: Iterable[str], kept: Iterable[OutputColumn], extra: Mapping[str, OutputColumn]
) -> dict[str, OutputColumn]:
    """Every column of a summary. `kept` are the catalogue's, as it describes them."""
    columns = [
        OutputColumn(own.name, "deg", _POSITIONS[own.name], ucd=f"pos.eq.{own.name};meta.main")
        if own.name in _POSITIONS
        else replace(own, description=own.description or "From the input catalogue")
        for own in kept
    ]
    columns += [
        OutputColumn(name, "", "Whether the source is in this population", ucd="meta.code.member")
        for name in populations
    ]
    columns += [OutputColumn(name, "", text, ucd=ucd) for name, (text, ucd) in _OWN.items()]
    return {column.name: column for column in columns} | dict(extra)
