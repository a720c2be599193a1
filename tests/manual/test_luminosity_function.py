"""The worked example runs as written, and finds what the true redshifts give."""

import re
from pathlib import Path

import numpy as np

PAGE = Path(__file__).parents[2] / "docs/luminosity-function.md"


def test_draws_give_the_true_luminosity_function(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)), names)
    z, edges = names["z_true"], (names["Z_EDGES"], names["LOG_L_EDGES"])
    log_luminosity = np.log10(names["radio_luminosity"](names["flux"], z, -0.7, names["distances"]))
    full = np.histogram2d(z, log_luminosity, edges)[0] >= 20
    low, phi, high, true = (names[key][full] for key in ("low", "phi", "high", "true_phi"))
    assert full.sum() >= 8
    assert np.median(abs(np.log10(phi / true))) < 0.05
    assert np.mean(abs(phi - true) < high - low) >= 0.7
