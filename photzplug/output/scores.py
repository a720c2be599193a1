"""Writing metrics.json, and getting ready to draw the report."""

from pathlib import Path

from photzplug.metrics.figures import tabulate
from photzplug.metrics.validation import Validation
from photzplug.parallel import count_of
from photzplug.storage.names import METRICS, REPORT
from photzplug.storage.staging import write_json
from photzplug.subprocesses import Subprocesses

_MOST_PROCESSES = 3  # Each takes memory, and more would have only a few figures apiece.


def score_names(report: bool) -> list[str]:
    return [METRICS, *REPORT] if report else [METRICS]


def write_scores(validation: Validation, folder: Path) -> None:
    write_json(folder / METRICS, tabulate(validation))


def report_processes(report: bool, workers: int | None) -> Subprocesses:
    """Those that will help to draw a `report`. Start them early, so that they are ready for it."""
    count = min(count_of(workers) - 1, _MOST_PROCESSES) if report else 0
    return Subprocesses(count, "photzplug.report.exhibits:warm_up")
