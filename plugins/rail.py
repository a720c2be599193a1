"""RAIL stages that fit and apply the hybrid. They need the `rail` extra."""

from __future__ import annotations

from pathlib import Path
from string import digits
from typing import Any

import numpy as np

import photzplug

photzplug.toolkit.import_extra("rail.estimation.estimator", "rail", "A RAIL stage")

import pandas as pd
from ceci.config import StageParameter as Param
from rail.core.common_params import SharedParams
from rail.core.data import DataHandle, ModelHandle, QPHandle, TableHandle
from rail.core.enums import DistributionType
from rail.estimation.estimator import CatEstimator
from rail.estimation.informer import CatInformer

MOST_MEMBER_INPUTS = 8
# RAIL's own grid ends at 3, which is too low for AGN, so these have no defaults.
_SHARED_OPTIONS = {
    "zmin": Param(float, None, required=False, msg="The lowest redshift of the grid"),
    "zmax": Param(float, None, required=False, msg="The highest redshift of the grid"),
    "nzbins": Param(int, None, required=False, msg="The number of nodes in the grid"),
    "external": Param(dict, {}, msg="Other codes' P(z) files, or options for the member inputs"),
}
_COLUMN_OPTIONS = ("bands", "err_bands", "ref_band", "redshift_col", "id_col")
_CHUNKED_ID_BYTES = 200


class PhotzplugModelHandle(ModelHandle):
    """Keeps the model in photzplug's own file, in place of a pickle."""

    suffix = "hdf5"

    @classmethod
    def _read(cls, path: str, **kwargs: Any) -> photzplug.Model:
        return photzplug.load(path)

    @classmethod
    def _write(cls, data: photzplug.Model, path: str, **kwargs: Any) -> None:
        data.save(path, overwrite=True)


class _Stage:
    """What the informer and the estimator share."""

    @classmethod
    def generate_command(cls: Any, *args: Any, **kwargs: Any) -> str:
        """ceci would run `python3 -m photzplug`, our own command line, which has no stages."""
        command = super().generate_command(*args, **kwargs)  # type: ignore[misc]
        stage = f"{cls.get_module()}.{cls.name}"
        return command.replace(f" -m photzplug {cls.name} ", f" -m ceci {stage} ", 1)

    def _external(self: Any) -> dict[str, Any]:
        """The option `external`, with an entry for each of the stage's member inputs."""
        entries = dict(self.config.external)
        for name, entry in entries.items():
            path = entry.get("path") if isinstance(entry, dict) else entry
            if isinstance(path, str) and not Path(path).expanduser().exists():
                raise photzplug.InputError(
                    f"external.{name}: {path}: no such file. If another stage of the pipeline "
                    "writes it, ceci must know to run that first: use the class "
                    f"{self.name.rstrip(digits)}1, and alias its input member_1 to that output"
                )
        for tag in (tag for tag, handle in self.inputs if handle is QPHandle):
            given, options = self.config[tag], entries.get(tag, {})
            if not isinstance(options, dict) or "path" in options:
                raise photzplug.ConfigError(f"{tag} is an input, so external.{tag} takes no path")
            if isinstance(given, str):
                given = self.get_handle(tag, allow_missing=True)
            if isinstance(given, DataHandle):
                on_disk = Path(str(given.path)).is_file()
                given = given.path if on_disk or not given.has_data else given.data
            if isinstance(given, str | Path):
                entries[tag] = options | {"path": given} if options else given
            else:
                entries[tag] = options | {"pz": given}
        return entries


class PhotzplugInformer(_Stage, CatInformer):
    """Fits the hybrid to a table of magnitudes, with redshifts or filters or both."""

    name = "PhotzplugInformer"
    outputs = [("model", PhotzplugModelHandle)]
    config_options = CatInformer.config_options.copy()
    config_options.update(
        **{key: SharedParams.copy_param(key) for key in _COLUMN_OPTIONS},
        nondetect_val=SharedParams.copy_param("nondetect_val"),
        nonobserved_val=SharedParams.copy_param("nonobserved_val"),
        filters=Param(dict, {}, msg="Each band's filter curve: a name, a file or a table"),
        settings=Param(dict, {}, msg="Keys of a photzplug configuration, such as recipe"),
        **_SHARED_OPTIONS,
    )

    def run(self) -> None:
        config, table = self.config, self.get_data("input")
        table = table[config.hdf5_groupname] if config.hdf5_groupname else table
        if len(config.bands) != len(config.err_bands):
            raise photzplug.ConfigError("bands and err_bands must be lists of the same length")
        if unknown := [band for band in config.filters if band not in config.bands]:
            raise photzplug.ConfigError(
                f"filters: {unknown[0]!r} is not one of the bands: {', '.join(config.bands)}"
            )
        columns, z_spec = photzplug.open_table(table).columns, config.redshift_col or None
        lacking = z_spec and z_spec.casefold() not in map(str.casefold, columns)
        if lacking and "z_spec" not in config.settings:
            raise photzplug.InputError(
                f"the input has no column {z_spec!r}. Set redshift_col to that of the "
                'spectra or, with none, give `filters` and set redshift_col=""'
            )
        markers = {"non_detection": config.nondetect_val, "not_observed": config.nonobserved_val}
        grid = {"z_min": config.zmin, "z_max": config.zmax}
        if config.nzbins is not None:
            z_max = grid["z_max"] = config.zmax or photzplug.Grid.uniform().z_range[1]
            grid["step"] = (z_max - (config.zmin or 0)) / max(config.nzbins - 1, 1)
        field = {
            "catalog": table,
            "id": config.id_col if config.id_col in columns else None,
            "z_spec": z_spec,
            "reference_band": config.ref_band,
            "bands": {
                band: {"mag": band, "err": error, "filter": config.filters.get(band), **markers}
                for band, error in zip(config.bands, config.err_bands, strict=True)
            },
            "grid": {key: value for key, value in grid.items() if value is not None},
            "external": self._external(),
        }
        self.model = photzplug.fit(field | config.settings)
        for note in self.model.notes:
            self.log.info(note)
        self.add_data("model", self.model)


class PhotzplugEstimator(_Stage, CatEstimator):
    """Gives each row the hybrid's P(z), with the columns of photoz.fits as ancillary data."""

    name = "PhotzplugEstimator"
    inputs = [("model", PhotzplugModelHandle), ("input", TableHandle)]
    config_options = CatEstimator.config_options.copy()
    config_options.update(
        zero_points=Param(dict, {}, msg="Magnitudes to add to the input's bands, by name"),
        accept_zero_points=Param(bool, False, msg="Go on though the zero points seem wrong"),
        **_SHARED_OPTIONS,
    )

    @classmethod
    def default_distribution_type(cls) -> DistributionType:
        return DistributionType.posterior

    def run(self) -> None:
        asked = {key: self.config[key] for key in ("zmin", "zmax", "nzbins")}
        try:
            super().run()
        finally:
            for key, value in asked.items():  # The next run may have another model.
                self.config[key] = value

    def _initialize_run(self) -> None:
        super()._initialize_run()
        config, self._grid = self.config, self._output_grid()
        # RAIL finds its own point estimates on the grid of these options.
        (config.zmin, config.zmax), config.nzbins = self._grid.z_range, len(self._grid)
        # A bare path is read with the options, other than files, that the member was fitted with.
        given = self.model.files.external_for(
            self.model.settings["external"], self._external(), None
        )
        self._members = {
            n: _Member(n, entry.open(), self._input_length) for n, entry in given.items()
        }

    def _output_grid(self) -> photzplug.Grid:
        """The model's grid, but for what the options change."""
        config, grid = self.config, self.model.grid
        if (config.zmin, config.zmax, config.nzbins) == (None, None, None):
            return grid
        low = grid.z[0] if config.zmin is None else config.zmin
        high = grid.z[-1] if config.zmax is None else config.zmax
        n_nodes = config.nzbins or round((high - low) / np.diff(grid.z).min()) + 1
        return photzplug.Grid(np.linspace(low, high, max(n_nodes, 0)))

    def _process_chunk(self, start: int, end: int, data: Any, first: bool) -> None:
        names = photzplug.open_table(data).columns
        id_column = next((n for n in (self.model.spec.id, self.config.id_col) if n in names), None)
        ids = None if id_column is None else photzplug.toolkit.as_ids(data[id_column], id_column)
        by_id = ids is not None and id_column == self.model.spec.id
        external = {
            name: member.for_chunk(start, end, ids, by_id) for name, member in self._members.items()
        }
        zero_points = {key: self.config[key] for key in ("zero_points", "accept_zero_points")}
        result = self.model.predict(data, external, **zero_points)
        if first:
            for note in result.notes:
                self.log.info(note)

        # Row numbers would restart in each chunk, and RAIL copies the true redshift itself.
        unwanted = ("id", "z_spec", "z_best")
        columns = {name: values for name, values in result.columns.items() if name not in unwanted}
        columns |= {f"z{name}": columns[f"z_{name}"][:, None] for name in ("mode", "median")}
        if id_column is not None:
            id_column = self.config.id_col if self.config.id_col in names else id_column
            columns["id"] = _storable(data[id_column], end - start < self._input_length)
        lost = 1 - result.pdfs.probability(*self._grid.z_range)
        cut = result.pdfs.present & (lost > self.model.flag_rules.most_off_grid)
        columns["flags"][cut] |= photzplug.Flag.OFF_GRID.value
        ensemble = photzplug.Result(result.pdfs.on(self._grid), columns).to_qp()
        copied = {name: data[name] for name in names if name == self.config.redshift_col}
        self._do_chunk_output(ensemble, start, end, first, data=copied)

    def _finalize_run(self) -> None:
        # With several processes, each sees only some of the rows.
        for name, member in self._members.items():
            if self.size == 1 and not member.has_matched:
                raise photzplug.InputError(f"{name} and the input have no id in common")
        super()._finalize_run()


class _Member:
    """An open member, which gives each chunk its own rows. Its ids are indexed at most once."""

    def __init__(self, name: str, reader: photzplug.PzReader, n_input_rows: int) -> None:
        self._name, self._reader, self._n_input_rows = name, reader, n_input_rows
        self._indexes: dict[bool, pd.Index] = {}
        self.has_matched = False

    def for_chunk(
        self, start: int, end: int, ids: np.ndarray | None, by_id: bool
    ) -> photzplug.InMemory:
        """The P(z) for rows `start` to `end` of the input. The model may join them `by_id`."""
        reader, rows = self._reader, np.arange(start, end)
        if ids is None or reader.ids is None:
            if len(reader) != self._n_input_rows:
                raise photzplug.InputError(
                    f"{self._name} has {len(reader):,} rows and the input {self._n_input_rows:,}, "
                    "and without ids on both sides they can only be paired by position"
                )
        elif not np.array_equal(reader.ids[start:end], ids):
            if not by_id:
                raise photzplug.InputError(
                    f"{self._name} does not list the input's ids in their order, and the model "
                    "has no column of ids to join them by. Give the informer id_col too"
                )
            rows = self._rows_with(reader.ids, ids)
            self.has_matched |= bool(len(rows))
            rows = rows if len(rows) else np.arange(1)  # A reader needs a row; it will match none.
            return photzplug.InMemory(reader.read(rows), reader.ids[rows])
        self.has_matched = True
        return photzplug.InMemory(reader.read(rows))

    def _rows_with(self, own: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """The rows that may match. The model's own join decides whether "007" is 7."""
        mixed = own.dtype.kind != ids.dtype.kind

        def keys(values: np.ndarray) -> np.ndarray:
            return np.strings.lstrip(values.astype(str), "0") if mixed else values

        if mixed not in self._indexes:
            self._indexes[mixed] = pd.Index(keys(own))
        rows = self._indexes[mixed].get_indexer_for(keys(ids))
        return np.unique(rows[rows >= 0])


def _storable(ids: Any, chunked: bool) -> np.ndarray:
    """HDF5 takes text only as bytes, and the first chunk fixes their width for the whole file."""
    values = np.asarray(ids)
    if values.dtype.kind in "iufS":
        return values
    text = np.strings.encode(photzplug.toolkit.as_ids(values, "the input").astype(str), "utf-8")
    if chunked and text.itemsize > _CHUNKED_ID_BYTES:
        raise photzplug.InputError(f"an id of the input is longer than {_CHUNKED_ID_BYTES} bytes")
    return text.astype(f"S{_CHUNKED_ID_BYTES}") if chunked else text


def _with_member_inputs(stage: Any, count: int) -> type:
    """ceci orders a pipeline by the inputs of its stages' classes, so each count needs a class."""
    name, tags = f"{stage.name}{count}", [f"member_{number + 1}" for number in range(count)]
    body = {
        "name": name,
        "inputs": [*stage.inputs, *((tag, QPHandle) for tag in tags)],
        "__module__": __name__,
        "__doc__": f"`{stage.name}` with other stages' P(z) as the inputs {', '.join(tags)}.",
    }
    return type(name, (stage,), body)


globals().update(
    (f"{stage.name}{count}", _with_member_inputs(stage, count))
    for stage in (PhotzplugInformer, PhotzplugEstimator)
    for count in range(1, MOST_MEMBER_INPUTS + 1)
)
