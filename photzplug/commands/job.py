"""The commands that write an output folder, for use from Python. They stream, and can resume."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from photzplug.catalog import CatalogSpec
from photzplug.catalog.tables import path_of
from photzplug.commands.convert import Converter
from photzplug.commands.merge import Members, merge_config, merge_model
from photzplug.config.field import Config, ConfigLike, load_config
from photzplug.config.sections import Output
from photzplug.errors import ConfigError
from photzplug.inputs.external import External
from photzplug.inputs.field_files import paths_in
from photzplug.inputs.joined_catalog import Partition, ReadSettings
from photzplug.inputs.partitions import find_partitions
from photzplug.model import other_columns, saving
from photzplug.model.chunks import rows_per_chunk
from photzplug.model.grid_choice import members_and_grid, reach_of_members, resolved
from photzplug.model.model import Model
from photzplug.output.hats import Hats
from photzplug.output.manifest import describe_run, model_digest
from photzplug.output.scores import report_processes, score_names, write_scores
from photzplug.output.streaming import Execution, Stream
from photzplug.output.table import Counts, Layout
from photzplug.parallel import Progress
from photzplug.plugin_host import options
from photzplug.storage import staging
from photzplug.storage.names import HATS, MODEL, PARTS, PROVENANCE, table_names
from photzplug.storage.publishing import require_apart
from photzplug.zero_points.corrections import parse_corrections


@dataclass(frozen=True)
class Job:
    """Where and how to write.

    Args:
        out: The output folder.
        overwrite: Replace an earlier output there.
        workers: Threads to use; by default, one for each core.
        client: A `distributed.Client`, to run on instead of threads.
        chunk_rows: Rows to hold in memory at once.
        output: Replaces keys of the configuration's `[output]` table.
        progress: Is told of each stage.
    """

    out: str | os.PathLike[str]
    overwrite: bool = False
    workers: int | None = None
    client: Any = None
    chunk_rows: int | None = None
    output: Mapping[str, Any] = field(default_factory=dict)
    progress: Progress = field(default_factory=Progress)

    def run(self, config: ConfigLike, **overrides: Any) -> Model:
        """Fit, apply and report. Keywords are as for `photzplug.fit`."""
        from photzplug.fitting import fit

        loaded = load_config(config, **overrides)
        return self._fit_and_apply(
            loaded, lambda: fit(loaded, workers=self.workers, progress=self.progress)
        )

    def merge(self, members: Members, field: ConfigLike | None = None, **overrides: Any) -> Model:
        """As `photzplug.merge`."""
        config = merge_config(members, field, **overrides)
        return self._fit_and_apply(config, lambda: merge_model(config, self.workers, self.progress))

    def predict(
        self,
        model: Model,
        catalog: Any,
        external: Mapping[str, Any] | None = None,
        absent: Sequence[str] = (),
        *,
        field: ConfigLike | None = None,
        columns: Mapping[str, str] | None = None,
        zero_points: Mapping[str, Any] | None = None,
        accept_zero_points: bool = False,
    ) -> None:
        """As `Model.predict`, but the catalogue and members may also be folders or globs.

        A key of `zero_points` may then be "PARTITION:BAND", for that partition alone.
        """
        catalog, config = other_columns.catalog_and_field(catalog, field)
        plan = model.application(
            catalog, external or {}, absent, None, accept_zero_points, config, columns
        )
        partitions = find_partitions(catalog, plan.external, plan.reading.spec.id is None)
        output = self._output(model.settings["output"])
        require_apart(Path(self.out), [MODEL], filter(None, [model.loaded_from]))
        manifest: dict[str, Any] = {"model": model_digest(model), "absent bands": list(absent)}
        keys = [partition.key for partition in partitions]
        corrections = parse_corrections(zero_points, list(model.spec.bands), keys)
        reading = replace(plan.reading, zero_points=corrections)
        manifest["correction of zero points"] = corrections
        described = {
            "field": config and other_columns.settings_of(reading.spec),
            "columns": dict(reading.aliases),
        }
        manifest["reading of the columns"] = described
        with self._stage(output, partitions, manifest, [MODEL], reading.spec.to_dict()) as stage:
            if stage.published:
                return
            for note in plan.notes:
                self.progress.note(note)
            if not (stage.folder / MODEL).exists():
                saving.save(model, stage.folder / MODEL, folder=Path(self.out))
            # Remeasured and renamed, a training source can be told only by its position.
            has_positions = plan.reading.open(partitions[0].catalog).has_positions
            recognised = (
                plan.own
                or not len(model.folds.known)
                or (has_positions and model.folds.known.sky is not None)
            )
            applied = model.reaching(reach_of_members(partitions))
            layout = self._layout(applied, output, recognised)
            stream = Stream(applied, reading, layout, stage, applied.check)
            counts = stream.write(partitions, self._execution)
            self._sign(stage, catalog, plan.external, counts, absent, corrections, **described)

    def convert(self, member: Any, grid: Mapping[str, Any] | None = None) -> None:
        """Write one P(z) file in our form. `member` is a path, or a table as in `[external]`."""
        config = merge_config([member], None, grid=grid)
        partitions = find_partitions(None, config.external, False)
        output = replace(self._output({}), also=())
        manifest = {"grid": options.dump(config.grid)}
        with self._stage(output, partitions, manifest, [], config.to_dict()) as stage:
            if stage.published:
                return
            readers, grid_used, probe = members_and_grid(partitions, config.grid)
            ((name, reader),) = readers.items()
            if config.grid.step is None:
                grid_used = resolved(grid_used, probe)
            converter = Converter(grid_used)
            attributes = converter.attributes_of(reader, config.external[name])
            chunk_rows = self.chunk_rows or rows_per_chunk(converter.grid)
            layout = Layout(output.pz, output.summary, {"pz": ""}, chunk_rows, attributes)
            stream = Stream(converter, ReadSettings(CatalogSpec()), layout, stage)
            counts = stream.write(partitions, self._execution)
            self._sign(stage, None, config.external, counts)

    @property
    def _execution(self) -> Execution:
        return Execution(self.workers, self.client, self.progress)

    def _fit_and_apply(self, config: Config, fit_model: Callable[[], Model]) -> Model:
        partitions = find_partitions(config.catalog, config.external, config.spec.id is None)
        output, settings = self._output(options.dump(config.output)), config.to_dict()
        names = [MODEL] if config.catalog is None else [MODEL, *score_names(output.report)]
        with self._stage(output, partitions, {"configuration": settings}, names, settings) as stage:
            if stage.published:
                return saving.load(Path(self.out).expanduser())
            fitted_on = partitions if config.catalog is not None else partitions[:1]
            inputs = [path for partition in fitted_on for path in partition.paths]
            staging.record_files(stage.scratch / "fit", {*paths_in(settings), *inputs})
            if (stage.folder / MODEL).exists():
                model = saving.read(stage.folder / MODEL, Path(self.out).expanduser())
            else:
                report = output.report and config.catalog is not None
                with report_processes(report, self.workers) as others:
                    model = fit_model()
                    _require_consensuses(model, output)  # before it is kept for a resumed run
                    if model.validation is not None:
                        write_scores(model.validation, stage.folder)
                    if report:
                        from photzplug.commands.overview import report_on

                        report_on(model, config, partitions, stage.folder, others)
                saving.save(model, stage.folder / MODEL, folder=Path(self.out))
            for note in model.notes:
                self.progress.note(note)
            reading = model.reading(accept_zero_points=config.accept_zero_points)
            stream = Stream(model, reading, self._layout(model, output), stage, model.check)
            counts = stream.write(partitions, self._execution)
            self._sign(stage, config.catalog, config.external, counts)
        return model

    def _layout(self, model: Model, output: Output, recognised: bool = True) -> Layout:
        _require_consensuses(model, output)
        suffixes = {model.output: ""}
        for name in output.also:
            suffixes.setdefault(name, f"_{name}")
        chunk_rows = self.chunk_rows or model.chunk_rows
        return Layout(
            output.pz,
            output.summary,
            suffixes,
            chunk_rows,
            _attributes_of(model, recognised),
        )

    def _output(self, settings: Mapping[str, Any]) -> Output:
        if self.chunk_rows is not None and self.chunk_rows < 1:
            raise ConfigError(f"the chunk size must be at least 1, not {self.chunk_rows}")
        changes = {key: value for key, value in self.output.items() if value is not None}
        return options.parse(Output, {**settings, **changes}, "output")

    def _stage(
        self,
        output: Output,
        partitions: Sequence[Partition],
        manifest: dict[str, Any],
        names: list[str],
        settings: Mapping[str, Any],
    ) -> AbstractContextManager[staging.Stage]:
        suffixes = [*(f"_{name}" for name in output.also), ""]
        tables = [PARTS] if partitions[0].key else table_names(output.pz, output.summary, suffixes)
        tables += [HATS] if Hats.of(partitions) else []
        manifest = manifest | describe_run(output, partitions, self.chunk_rows)
        names = [*tables, *names, PROVENANCE]
        inputs = [*paths_in(settings), *(path for p in partitions for path in p.paths)]
        require_apart(Path(self.out), names, inputs)
        return staging.staged_folder(Path(self.out), names, manifest, self.overwrite)

    def _sign(
        self,
        stage: staging.Stage,
        catalog: Any,
        external: Mapping[str, External],
        counts: Counts,
        absent: Sequence[str] = (),
        corrections: Mapping[str, float] | None = None,
        **described: Any,
    ) -> None:
        for line in counts.lines():
            self.progress.note(line)
        path, counted = path_of(catalog), counts.to_dict()
        staging.sign(
            stage,
            catalog=str(path.absolute()) if path else None,
            external={name: entry.to_dict() for name, entry in external.items()},
            absent=list(absent),
            zero_point_corrections=corrections or {},
            zero_points=counted.pop("findings"),
            counts=counted,
            versions=saving.package_versions(),
            **described,
        )


def _require_consensuses(model: Model, output: Output) -> None:
    for name in output.also:
        if name not in model.final_chain.consensuses:
            raise ConfigError(f"also = {name!r}: this model has no {name} member")


def _attributes_of(model: Model, recognised: bool) -> dict[str, Any]:
    """What pz.hdf5 says of its rows. `recognised`: no training source can have been missed."""
    learned = bool(model.fold_chains) or any(m.kind == "trained" for m in model.members)
    # Another catalogue's spectra are in no fold, and may be of sources that have none here.
    unseen = all(not m.may_have_seen_any and m.seen_ids is None for m in model.members)
    return {
        "z_range": model.grid.z_range,
        "likelihood": False,
        "kind": "trained" if learned else "template",
        "out_of_fold": recognised and unseen and not model.settings["extra_training"],
    }
