"""Map a model over a partitioned Dask table, such as the one behind an LSDB catalogue.

Usage: python dask_partitions.py MODEL PARQUET_FOLDER OUTPUT_FOLDER
"""

import sys
from functools import partial

import dask.dataframe as dd
import pandas as pd

import photzplug


def summarise(partition: pd.DataFrame, model: photzplug.Model) -> pd.DataFrame:
    result = model.predict(partition)
    columns = result.columns | {"p_above_3": result.pdfs.probability(3, float("inf"))}
    return pd.DataFrame(columns, index=partition.index)


def photometric_redshifts(table: dd.DataFrame, model: photzplug.Model) -> dd.DataFrame:
    """A lazy table with the same partitions and index."""
    work = partial(summarise, model=model)
    return table.map_partitions(work, meta=work(table._meta))


if __name__ == "__main__":
    model_path, catalog, out = sys.argv[1:]
    photometric_redshifts(dd.read_parquet(catalog), photzplug.load(model_path)).to_parquet(out)
