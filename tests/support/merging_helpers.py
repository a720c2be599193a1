"""Small members with known P(z), and readers of the outputs that do not go through photzplug."""

import h5py
import numpy as np
from astropy.table import Table
from pz_reading import write
from scipy.stats import norm

from photzplug import Grid, InMemory, PDFs

GRID = Grid.uniform()


def bells(mean, sigma, z=GRID.z):
    return norm.pdf(z, np.reshape(mean, (-1, 1)), np.reshape(sigma, (-1, 1)))


def member(mean, sigma=0.1, ids=None, grid=GRID, **keywords):
    return InMemory(PDFs.from_density(grid, bells(mean, sigma, grid.z)), ids, **keywords)


def qp_file(path, ids, mean, sigma=0.1, z=GRID.z):
    data = {"yvals": bells(mean, sigma, z).astype("f4")}
    return write.write_qp(path, "interp", np.asarray(ids), {"xvals": z}, data)


def summary(out, name="photoz.fits"):
    return Table.read(out / name, mask_invalid=False, character_as_bytes=False)


def densities(out, name="pz.hdf5"):
    with h5py.File(out / name) as file:
        return file["data/yvals"][:]


def distance(one, other, grid=GRID):
    """The total variation between each pair of rows."""
    return np.abs(np.nan_to_num(one) - np.nan_to_num(other)) @ grid.weights / 2


def refused(cli, folder, *args):
    """The message of a command that must fail in one line, and leave `folder` as it was."""
    before = set(folder.rglob("*"))
    done = cli(*args, "-o", folder / "out", expect=2)
    assert done.err.startswith("Error: ") and done.err.count("\n") == 1
    assert set(folder.rglob("*")) == before
    return done.err
