"""RAIL stages that fit and apply the hybrid. They need the `rail` extra."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

import photzplug

photzplug.import_extra("rail.estimation.estimator", "rail", "A RAIL stage")

from ceci.config import StageParameter as Param
from rail.core.common_params import SharedParams
from rail.core.data import ModelHandle, TableHandle
from rail.core.enums import DistributionType
from rail.estimation.estimator import CatEstimator
from rail.estimation.informer import CatInformer

# RAIL's grid ends at 3, which is too low for AGN.
_SHARED_OPTIONS = {
    "zmin": SharedParams.copy_param("zmin"),
    "zmax": Param(float, 7.0, msg="The highest redshift of the grid"),
    "nzbins": Param(int, 701, msg="The number of nodes in the grid"),
    "external": Param(dict, {}, msg="Other codes' P(z) files for the input's rows, by name"),
}
_COLUMN_OPTIONS = ("bands", "err_bands", "ref_band", "redshift_col", "id_col")
_FITTING_KEYS = ("kind", "out_of_fold", "trained_on")


class PhotzplugModelHandle(ModelHandle):
    """Keeps the model in photzplug's own file, in place of a pickle."""

    suffix = "hdf5"

    @classmethod
    def _read(cls, path: str, **kwargs: Any) -> photzplug.Model:
        return photzplug.load(path)

    @classmethod
    def _write(cls, data: photzplug.Model, path: str, **kwargs: Any) -> None:
        data.save(path, overwrite=True)


class PhotzplugInformer(CatInformer):
    """Fits the hybrid to a table of magnitudes and redshifts."""

    name = "PhotzplugInformer"
    outputs = [("model", PhotzplugModelHandle)]
    config_options = CatInformer.config_options.copy()
    config_options.update(
        **{key: SharedParams.copy_param(key) for key in _COLUMN_OPTIONS},
        nondetect_val=SharedParams.copy_param("nondetect_val"),
        nonobserved_val=SharedParams.copy_param("nonobserved_val"),
        settings=Param(dict, {}, msg="Keys of a photzplug configuration, such as recipe"),
        **_SHARED_OPTIONS,
    )

    def run(self) -> None:
        config, table = self.config, self.get_data("input")
        table = table[config.hdf5_groupname] if config.hdf5_groupname else table
        if len(config.bands) != len(config.err_bands):
            raise photzplug.ConfigError("bands and err_bands must be lists of the same length")
        markers = {"non_detection": config.nondetect_val, "not_observed": config.nonobserved_val}
        step = (config.zmax - config.zmin) / max(config.nzbins - 1, 1)
        field = {
            "catalog": table,
            "id": config.id_col if config.id_col in photzplug.open_table(table).columns else None,
            "z_spec": config.redshift_col,
            "reference_band": config.ref_band,
            "bands": {
                band: {"mag": band, "err": error, **markers}
                for band, error in zip(config.bands, config.err_bands, strict=True)
            },
            "grid": {"z_min": config.zmin, "z_max": config.zmax, "step": step},
            "external": config.external,
        }
        self.model = photzplug.fit(field | config.settings)
        for note in self.model.notes:
            self.log.info(note)
        self.add_data("model", self.model)


class PhotzplugEstimator(CatEstimator):
    """Gives each row the hybrid's P(z), with the columns of photoz.fits as ancillary data."""

    name = "PhotzplugEstimator"
    inputs = [("model", PhotzplugModelHandle), ("input", TableHandle)]
    config_options = CatEstimator.config_options.copy()
    config_options.update(**_SHARED_OPTIONS)

    @classmethod
    def default_distribution_type(cls) -> DistributionType:
        return DistributionType.posterior

    def _initialize_run(self) -> None:
        super()._initialize_run()
        self._readers = {name: _open(entry) for name, entry in self.config.external.items()}

    def _process_chunk(self, start: int, end: int, data: Any, first: bool) -> None:
        id_column = self.model.spec.id
        has_ids = id_column in photzplug.open_table(data).columns
        ids = photzplug.as_ids(data[id_column], id_column) if has_ids else None
        external = {name: self._member(name, ids, start, end) for name in self._readers}
        result = self.model.predict(data, external)
        if first:
            for note in result.notes:
                self.log.info(note)

        grid = photzplug.Grid(np.linspace(self.config.zmin, self.config.zmax, self.config.nzbins))
        # RAIL copies the true redshift itself, and row numbers would restart in each chunk.
        unwanted = ("z_spec", "z_best") if has_ids else ("z_spec", "z_best", "id")
        columns = {name: values for name, values in result.columns.items() if name not in unwanted}
        columns |= {f"z{name}": columns[f"z_{name}"][:, None] for name in ("mode", "median")}
        ensemble = photzplug.Result(result.pdfs.on(grid), columns).to_qp()
        self._do_chunk_output(ensemble, start, end, first, data=data)

    def _member(self, name: str, ids: np.ndarray | None, start: int, end: int) -> Any:
        """The chunk's rows of a file that follows the input, or else the file, to join by id."""
        reader = self._readers[name]
        if ids is not None and reader.ids is not None:
            if not np.array_equal(reader.ids[start:end], ids):
                return reader
        elif len(reader) != self._input_length:
            raise photzplug.InputError(
                f"external.{name} has {len(reader):,} rows and the input {self._input_length:,}, "
                "and without ids on both sides they can only be paired by position"
            )
        return photzplug.InMemory(reader.read(np.arange(start, end)))


def _open(entry: str | Path | dict[str, Any]) -> photzplug.PzReader:
    """An entry may be written as for the informer, with keys that matter only to the fit."""
    if not isinstance(entry, dict):
        return photzplug.read_pz(entry)
    return photzplug.read_pz(**{key: entry[key] for key in entry if key not in _FITTING_KEYS})
