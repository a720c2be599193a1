"""The first stage of a fit: weights, then each chain's priors and estimators."""

from __future__ import annotations

from threading import Lock

import numpy as np

from photzplug.contracts import Estimator, Training
from photzplug.errors import TooFewRowsError
from photzplug.fitting import plugin_checks
from photzplug.fitting.input_checks import WAYS_WITHOUT_SPECTRA
from photzplug.fitting.state import Fit
from photzplug.model.extra_columns import declared_columns
from photzplug.model.folds import UNSEEN
from photzplug.plugin_host import calls


def fit_estimators(fit: Fit) -> np.ndarray:
    """Fill the chains, and return the weight that each row trained with."""
    entries = fit.method.estimators
    learning = {e.population for e in entries.values() if not e.choice.plugin.pretrained}
    weights = {population: _weigh(fit, population) for population in learning}
    # Rows of extra catalogues are given a fold that no chain leaves out.
    folds = np.r_[fit.folds, np.full(len(fit.data.extra), len(fit.chains))]

    prepared = _Prepared(fit)

    def fit_one(task: tuple[int, str | None]) -> Estimator | TooFewRowsError | None:
        """Fit the named estimator for a fold or, if there is no name, the fold's priors."""
        fold, name = task
        rows = fit.counted & (folds != fold)
        if name is None:
            _fit_priors(fit, fold, rows)
            return None
        entry, ready = entries[name], prepared.get(name)
        if isinstance(ready, TooFewRowsError):
            return None
        shares = entry.choice.plugin.prepare is not Estimator.prepare
        estimator = plugin_checks.copy_for_a_fold(ready) if shares else entry.choice.create()
        if estimator.pretrained:
            rows = np.zeros_like(rows)
        population = entry.population
        training = _training(fit, rows, population, weights.get(population), fit.rng(name, fold))
        try:
            plugin_checks.fit_estimator(estimator, training, reload=fold == UNSEEN)
        except TooFewRowsError as error:
            return error
        return estimator

    # The estimators take turns, so that a faulty plugin is met early.
    once = [name for name, entry in entries.items() if entry.choice.create().pretrained]
    queues = [
        [(fold, name) for fold in ([UNSEEN] if name in once else fit.chains)]
        for name in (*entries, None)
    ]
    fitted = fit.map_by_kind(fit_one, queues, lambda task: prepared.is_busy(task[1]), "Training")
    failures = prepared.failures
    for fold, name in (task for queue in queues for task in queue):
        found = fitted[fold, name]
        if name and isinstance(found, Estimator):
            for chain in fit.chains.values() if name in once else [fit.chains[fold]]:
                chain.estimators[name] = found
        elif name and found:
            within = "" if fold == UNSEEN else ", once a fold is held out"
            failures.setdefault(name, f"{found}{within}")
    _report(fit, failures)

    ones = np.ones(len(fit.labelled))
    by_group = [weights.get(name, weights.get(None, ones)) for name in fit.labelled.populations]
    return np.array(by_group)[fit.labelled.groups, np.arange(len(ones))]


class _Prepared:
    """What the folds share. The first to need an estimator prepares it, while others train."""

    def __init__(self, fit: Fit) -> None:
        self._fit, self._locks = fit, {name: Lock() for name in fit.method.estimators}
        self._found: dict[str, Estimator | Exception] = {}
        for name, choice in fit.derivers.items():
            fit.model.derivers[name] = plugin_checks.prepared(choice.create(), fit.survey(name))
        self._check_columns()

    def get(self, name: str) -> Estimator | TooFewRowsError:
        with self._locks[name]:
            if name not in self._found:
                try:
                    self._found[name] = self._prepare(name)
                    self._check_columns()
                except Exception as error:
                    self._found[name] = error
        if isinstance(found := self._found[name], Estimator | TooFewRowsError):
            return found
        raise found

    def is_busy(self, name: str | None) -> bool:
        return name is not None and self._locks[name].locked()

    @property
    def failures(self) -> dict[str, str]:
        """Why each estimator that cannot go on was left out."""
        found = {name: self._found[name] for name in self._locks}
        return {name: str(one) for name, one in found.items() if isinstance(one, Exception)}

    def _prepare(self, name: str) -> Estimator:
        fit, entry = self._fit, self._fit.method.estimators[name]
        estimator = entry.choice.create()
        if estimator.needs_spectra and not estimator.pretrained and not len(fit.labelled):
            raise TooFewRowsError("it needs spectroscopic redshifts")
        return plugin_checks.prepared(estimator, fit.survey(name, entry.population))

    def _check_columns(self) -> None:
        found = {name: self._found.get(name) for name in self._locks}
        ready = {name: one for name, one in found.items() if isinstance(one, Estimator)}
        declared_columns(ready, self._fit.model.derivers, self._fit.model.own_columns)


def _fit_priors(fit: Fit, fold: int, rows: np.ndarray) -> None:
    for population, choice in fit.method.priors.items():
        fit.chains[fold].priors[population] = prior = choice.create()
        with plugin_checks.learning(prior):
            prior.fit(_training(fit, rows, population or None, None, fit.rng("prior", fold)))


def _training(
    fit: Fit,
    rows: np.ndarray,
    population: str | None,
    weights: np.ndarray | None,
    rng: np.random.Generator,
) -> Training:
    sample = fit.data.sample
    rows, wanted = _within(fit, rows, population)
    n_rows = int(rows.sum())
    own = np.ones(n_rows) if weights is None or not n_rows else weights[rows] / weights[rows].mean()
    validation = rng.permutation(n_rows) < n_rows // 9
    unlabelled = sample[wanted & np.isnan(sample.z_spec)]
    return Training(fit.labelled[rows], own, validation, unlabelled, rng, fit.model.grid)


def _weigh(fit: Fit, population: str | None) -> np.ndarray:
    rows, wanted = _within(fit, fit.counted, population)
    weights, weighting = np.ones(len(rows)), fit.method.weighting.create()
    weights[rows] = calls.weigh(weighting, fit.labelled[rows], fit.data.sample[wanted])
    return weights


def _within(fit: Fit, rows: np.ndarray, population: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Which of these labelled rows, and which rows of the sample, belong to a population."""
    wanted = ~fit.data.sample.excluded
    if population is not None:
        rows = rows & fit.labelled.populations[population]
        wanted &= fit.data.sample.populations[population]
    return rows, wanted


def _report(fit: Fit, failures: dict[str, str]) -> None:
    """Drop the estimators that any fold had too few rows for, and note what the rest decided."""
    model = fit.model
    for name, error in failures.items():
        fit.note(f"{name} was left out: {error}.")
        for chain in fit.chains.values():
            chain.estimators.pop(name, None)
    model.members = [member for member in model.members if member.name not in failures]
    if not model.members:
        causes = " ".join(["There is no member to give a P(z).", *model.notes])
        raise TooFewRowsError(f"{causes} {WAYS_WITHOUT_SPECTRA}")
    for name, estimator in model.final_chain.estimators.items():
        if estimator.bands_:
            fit.note(f"{name} uses {', '.join(estimator.bands_)}.")
        for note in estimator.notes_:
            fit.note(f"{name}: {note}")
