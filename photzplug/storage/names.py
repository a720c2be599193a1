"""What the entries of an output folder are called, and the versions of their formats."""

from collections.abc import Iterable
from pathlib import Path

# A reader refuses any version that is newer.
MODEL_FORMAT_VERSION = 2
OUTPUT_FORMAT_VERSION = 1
MODEL_VERSION_KEY = "photzplug_model_version"  # the root attribute that marks a model

MODEL = "model.hdf5"
METRICS = "metrics.json"
REPORT = ("report.html", "figures")
PROVENANCE = "provenance.json"
PARTS = "parts"  # has a folder for each partition of the input
HATS = "hats"  # the summary once more, as a HATS catalogue, if the input was one


def pz_name(suffix: str = "") -> str:
    """The P(z) file. A `suffix` such as "_template" is for a consensus beside the main one."""
    return f"pz{suffix}.hdf5"


def summary_name(format: str, suffix: str = "") -> str:
    """The summary table in a `format`, "fits" or "parquet". `suffix` is as for `pz_name`."""
    return f"photoz{suffix}.{format}"


def table_names(pz: str, summary: str, suffixes: Iterable[str]) -> list[str]:
    """The files for each of the `suffixes`. `pz` and `summary` are as in [output]."""
    names = []
    for suffix in suffixes:
        if pz != "none":
            names.append(pz_name(suffix))
        names.append(summary_name(summary, suffix))
    return names


def find_summary(folder: Path, suffix: str = "") -> Path:
    """The summary table in `folder`, in whichever format it has. `suffix` is as for `pz_name`."""
    parquet = folder / summary_name("parquet", suffix)
    return parquet if parquet.exists() else folder / summary_name("fits", suffix)


def output_folder(path: Path) -> Path | None:
    """The output that `path` is, or is the main P(z) file of. None if it is neither."""
    folder = path.parent if path.name == pz_name() else path
    return folder if (folder / PROVENANCE).is_file() else None
