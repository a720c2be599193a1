"""predict, merge and convert from file to file, by the command line and from Python."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from flexzboost import FlexZBoost
from surveys import Survey, default_model, small_field, write_survey
from timing import Cost, cost_of, cost_of_command, has_flexzboost, row

import photzplug
from photzplug import Grid, Job, Model
from photzplug.inputs.joined_catalog import Partition

PEER_ROWS = 5000


def flexzboost_rate(model: Model, survey: Survey) -> float:
    """Its prediction alone, from arrays to densities, once trained on the same spectra."""
    sources, _ = Partition("", survey.catalog).open(model.reading()).read(0, PEER_ROWS)
    known = np.isfinite(sources.z_spec)
    peer = FlexZBoost(sources.bands.index(sources.reference_band))
    peer.fit(sources.magnitudes[known], sources.z_spec[known])
    return len(sources) / cost_of(partial(peer.predict, sources.magnitudes), 2).cpu


def move_bytes(survey: Survey, out: Path, n_rows: int) -> None:
    piece = bytearray(1 << 20)
    for path in survey.members.values():
        with path.open("rb", buffering=0) as file:
            while file.readinto(piece):
                pass
    with out.open("wb") as file:
        for _ in range(n_rows * 4 * len(Grid.uniform()) // len(piece)):
            file.write(piece)


def command_cost(*args: object, out: Path) -> Cost:
    """The better of two runs on one worker, as for the calls from Python."""
    costs = []
    for _ in range(2):
        costs.append(cost_of_command(*args, "-o", out, "--workers", 1))
        shutil.rmtree(out)
    return min(costs)


def file_to_file(model: Model, survey: Survey, n_rows: int, peer: float | None) -> Iterator[dict]:
    out, members = survey.catalog.with_name("out"), survey.members
    tidy, first = partial(shutil.rmtree, out), next(iter(members.values()))
    calls: dict[str, Callable[[Job], object]] = {
        "predict": lambda job: job.predict(model, survey.catalog, members),
        "merge": lambda job: job.merge(members),
        "convert": lambda job: job.convert(first),
    }
    commands = {
        "predict": [default_model(), survey.catalog, *survey.external_options],
        "merge": members.values(),
        "convert": [first],
    }
    field = f"{small_field()[1]}, {len(members)} EAZY members"
    notes = {"predict": f"{field}; peer: FlexZBoost", "merge": field, "convert": "an EAZY file"}

    def timed(name: str, workers: int = 1, **output: str) -> Cost:
        return cost_of(partial(calls[name], Job(out, workers=workers, output=output)), 2, tidy)

    for name, note in notes.items():
        one, its_peer = timed(name), peer if name == "predict" else None
        yield row(f"`Job.{name}`", n_rows, n_rows / one.cpu, "rows/s", its_peer, note)
        cost = command_cost(name, *commands[name], out=out)
        note = f"with start-up; {cost.cpu:.1f} s"
        yield row(f"`photzplug {name}`", n_rows, n_rows / cost.cpu, "rows/s", its_peer, note)
        if name != "convert" and n_rows > 10_000:
            rates, note = (n_rows / timed(name, 2).wall, n_rows / one.wall), "peer: one worker"
            yield row(f"`Job.{name}`, two workers", n_rows, rates[0], "rows/s", rates[1], note)
    if n_rows > 10_000:
        rate = n_rows / cost_of(partial(move_bytes, survey, out, n_rows), 2, out.unlink).cpu
        yield row("Only reading and writing a merge's bytes", n_rows, rate, "rows/s", note="limit")
    for pz in ("compact", "none") if n_rows > 10_000 else ():
        rate = n_rows / timed("predict", pz=pz).cpu
        yield row(f"`Job.predict`, pz = {pz}", n_rows, rate, "rows/s", peer, notes["predict"])


def with_sed(survey: Survey, n_rows: int, peer: float | None) -> Iterator[dict]:
    """The hybrid of `sed` and `mixture` from a bare catalogue, with and without derived columns."""
    field, out = small_field()[0].with_name("filters.toml"), survey.catalog.with_name("out")
    for derived in (False, True) if field.exists() else ():
        model = photzplug.fit(field, derived={"write": derived})
        work = partial(Job(out, workers=1).predict, model, survey.catalog)
        rate = n_rows / cost_of(work, 2, partial(shutil.rmtree, out)).cpu
        note = f"{'with' if derived else 'no'} mass and radio luminosity; peer: FlexZBoost"
        yield row("`Job.predict` with `sed`", n_rows, rate, "rows/s", peer, note)
        model.save(saved := out.with_name("sed.hdf5"), overwrite=True)
        rate = n_rows / command_cost("predict", saved, survey.catalog, out=out).cpu
        yield row("`photzplug predict` with `sed`", n_rows, rate, "rows/s", peer, note)


def in_memory(model: Model, survey: Survey) -> Iterator[dict]:
    table = pq.read_table(survey.catalog)
    columns = {name: table[name].to_numpy() for name in table.column_names}
    labelled = np.flatnonzero(columns["z_spec"] > 0)[:100]
    for rows, note in [(slice(-100, None), "new sources"), (labelled, "training rows, all folds")]:
        chosen = {name: values[rows] for name, values in columns.items()}
        milliseconds = 1e3 * cost_of(partial(model.predict, chosen), 30).cpu
        yield row("`model.predict` in memory", 100, milliseconds, "ms", note=note)
    rate = len(table) / cost_of(partial(model.predict, columns), 2).cpu
    yield row("`model.predict` in memory", len(table), rate, "rows/s", note="no external members")


def run(quick: bool) -> list[dict]:
    seconds = min(cost_of_command("--help").wall for _ in range(5))
    rows = [row("`photzplug --help`", "", seconds, "s")]
    model, peer = photzplug.load(default_model()), None
    for n_rows in (1000, 30_000 if quick else 300_000):
        with tempfile.TemporaryDirectory() as folder:
            survey = write_survey(Path(folder), n_rows)
            if n_rows > PEER_ROWS:
                peer = flexzboost_rate(model, survey) if has_flexzboost() and not quick else None
            rows += file_to_file(model, survey, n_rows, peer)
            if n_rows > PEER_ROWS:
                rows += [*with_sed(survey, n_rows, peer), *in_memory(model, survey)]
    return rows


if __name__ == "__main__":
    from run import main

    main(["pipeline"])
