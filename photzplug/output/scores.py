"""Writing metrics.json and the report."""

from pathlib import Path

from photzplug.metrics.figures import tabulate
from photzplug.metrics.validation import Validation
from photzplug.storage.names import METRICS, REPORT
from photzplug.storage.staging import write_json


def score_names(report: bool) -> list[str]:
    return [METRICS, *REPORT] if report else [METRICS]


def write_scores(validation: Validation, folder: Path, title: str, report: bool) -> None:
    write_json(folder / METRICS, tabulate(validation))
    if report:
        from photzplug.report import write_report

        write_report(validation, folder, title)
