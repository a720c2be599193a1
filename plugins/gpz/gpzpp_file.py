"""Reading the model files of GPz++."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from photzplug import InputError
from photzplug.plugins.gpz import forms
from photzplug.plugins.gpz.model import GPzModel

MAX_MODEL_BYTES = 64 * 2**20


def is_model(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.search(rb"## GPz \S+ model file", file.readline(100)))


def read_model(path: Path) -> tuple[GPzModel, list[str]]:
    """The model and its features' names, which GPz++ sorts: they do not give the model's order."""
    lines = _Lines(path)
    d = lines.count("number of features")
    names = lines.words("feature names", d)
    offset, scale = lines.numbers("feature means", d), lines.numbers("feature sigmas", d)
    (z_mean,) = lines.numbers("output mean", 1)
    m = lines.count("number of basis functions")
    w, shares = lines.numbers("weights", m), lines.numbers("priors", m)
    lines.numbers("log relevances", m)
    v = lines.numbers("uncertainty weights", m)
    lines.numbers("uncertainty log relevances", m)
    (b,) = lines.numbers("log uncertainty constant", 1)
    w_covariance = lines.matrix("inverse covariance", m, m)
    centres = lines.matrix("positions", m, d)
    shapes = lines.matrix("covariances", m * d, d).reshape(m, d, d)
    lines.finish()
    if scale.min() <= 0:
        raise lines.damaged("a feature sigma is not positive")
    if shares.min() < 0 or not shares.any():
        raise lines.damaged("the priors are negative or all zero")
    if w_covariance.diagonal().min() < 0:
        raise lines.damaged("the inverse covariance is negative on its diagonal")
    model = GPzModel(
        offset=offset,
        scale=scale,
        rotation=np.eye(d),
        centres=centres,
        shapes=shapes,
        components=forms.square(forms.roots_of(centres, shapes, None)),
        shares=shares,
        z_mean=float(z_mean),
        trend=np.zeros(d),
        w=w,
        w_covariance=w_covariance,
        v=v,
        b=float(b),
        single_precision=False,
    )
    return model, names


class _Lines:
    """The lines that hold data, in turn. Nothing is allocated on the word of a count."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with path.open(encoding="utf-8-sig") as file:
                self._text = file.read(MAX_MODEL_BYTES + 1)
        except OSError as error:
            raise InputError(f"cannot read the GPz++ model {path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise self.damaged("it is not UTF-8 text") from error
        if len(self._text) > MAX_MODEL_BYTES:
            raise self.damaged(f"it is larger than {MAX_MODEL_BYTES >> 20} MiB")
        self._number = 0
        self._lines = (
            (number, line)
            for number, line in enumerate(map(str.strip, self._text.splitlines()), 1)
            if line and not line.startswith("#")
        )

    def damaged(self, cause: str) -> InputError:
        return InputError(
            f"{self._path} is not a usable GPz++ model: {cause}. "
            "Give the whole file that GPz++ wrote as its MODEL_FILE."
        )

    def words(self, what: str, count: int) -> list[str]:
        self._number, line = next(self._lines, (0, ""))
        if not line:
            raise self.damaged(f"it ends where the {what} should be")
        if len(words := line.split()) != count:
            raise self.damaged(
                f"line {self._number}, the {what}, has {len(words)} values rather than {count}"
            )
        return words

    def numbers(self, what: str, count: int) -> np.ndarray:
        words = self.words(what, count)
        try:
            return np.asarray_chkfinite(words, dtype=np.float64)
        except ValueError:
            raise self.damaged(f"line {self._number}, the {what}, must be finite numbers") from None

    def count(self, what: str) -> int:
        (value,) = self.numbers(what, 1)
        if value < 1 or value % 1:
            raise self.damaged(f"line {self._number}, the {what}, is {value:g}")
        return int(value)

    def matrix(self, what: str, n_rows: int, n_columns: int) -> np.ndarray:
        return np.array([self.numbers(what, n_columns) for _ in range(n_rows)])

    def finish(self) -> None:
        if extra := next(self._lines, None):
            raise self.damaged(f"line {extra[0]} comes after the end of the model")
        # GPz++ writes up to six digits, so a number that has all six was not cut.
        if not re.search(r"(\s|[1-9]\d{5})\Z", self._text[-20:].replace(".", "")):
            raise self.damaged(
                "its last number may be cut short, as no line break follows (add one if it is not)"
            )
