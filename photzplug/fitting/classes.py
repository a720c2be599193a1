"""Fitting the classifier, once for each fold of the labelled sources."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from photzplug.catalog.tables import spans
from photzplug.config.field import Config
from photzplug.config.labels import Labels
from photzplug.contracts import Classifier, ClassTraining
from photzplug.data.ids import hash_ids
from photzplug.data.markers import BLANK_WORDS, as_words
from photzplug.data.sources import Sources
from photzplug.errors import ConfigError, TooFewRowsError
from photzplug.fitting import plugin_checks
from photzplug.fitting.state import Fit
from photzplug.fitting.training_set import SAMPLE_ROWS
from photzplug.inputs.identity import KnownSources, originals_of
from photzplug.inputs.joined_catalog import Partition
from photzplug.inputs.partitions import find_partitions
from photzplug.metrics.classes import ClassValidation
from photzplug.model.classes import Classes, can_be_classified, gives_classes, shown_to
from photzplug.model.folds import UNSEEN, Folds
from photzplug.plugin_host import calls

MOST_OF_A_LABEL = 6000
_BITS = np.array([1, 2, 4])
_UNLABELLED = _BITS.sum()


def fit_classes(fit: Fit, config: Config) -> ClassValidation | None:
    """Give the model its classes.

    Returns:
        Held-out probabilities for a sample of the catalogue, or None if there are none to give.
    """
    model, labels = fit.model, fit.method.labels
    members = [name for name, found in model.final_chain.estimators.items() if gives_classes(found)]
    model.classes = classes = Classes(labels, members)
    if not (len(fit.data.sample) and (members or fit.method.classifier)):
        return None
    sources, weights = _draw(_every_row(fit, config), labels)
    _check_column(fit, labels, sources)
    estimated = _estimated(fit, classes, sources)
    usable = can_be_classified(sources, estimated)
    if not usable.any():
        return None
    sources, weights, possible = sources[usable], weights[usable], labels.possible(sources[usable])
    estimated = None if estimated is None else estimated[usable]
    training = ClassTraining(sources, estimated, possible, weights, fit.rng("classes"))
    folds = _fit_classifiers(fit, classes, training)
    if not classes.columns:
        return None
    if clashes := [name for name in model.own_columns if name.casefold() in classes.columns]:
        raise ConfigError(f"the output already has a column {clashes[0]!r}; rename the catalogue's")
    return ClassValidation(sources, classes.by_fold(sources, estimated, folds), possible, weights)


def _every_row(fit: Fit, config: Config) -> Iterator[Sources]:
    """Or just the sample, unless there can be labels outside it."""
    sample, model = fit.data.sample, fit.model
    if len(sample) < SAMPLE_ROWS or not (model.spec.z_spec or fit.method.labels.column):
        yield sample
        return
    for partition in find_partitions(config.catalog, {}, model.spec.id is None):
        opened = Partition(partition.key, partition.catalog, {}).open(model.reading())
        for span in spans(len(opened)):
            yield calls.with_populations(model.selectors, opened.read(*span)[0])


def _draw(parts: Iterator[Sources], labels: Labels) -> tuple[Sources, np.ndarray]:
    """A bounded sample of each label and of the unlabelled, and how many rows each stands for.

    A hash of the ids chooses, so that the order of the rows does not matter.
    """
    kept: list[Sources] = []
    totals = np.zeros(_UNLABELLED + 1)
    for part in parts:
        wanted = part[~part.excluded]
        totals += np.bincount(labels.possible(wanted) @ _BITS, minlength=len(totals))
        sources = Sources.concatenate([*kept, wanted])
        order = np.argsort(hash_ids(sources.ids), kind="stable")
        codes = (labels.possible(sources) @ _BITS)[order]
        first = [order[codes == code][:MOST_OF_A_LABEL] for code in range(len(totals))]
        kept = [sources[np.concatenate(first)]]
    counts = np.array([len(rows) for rows in first])
    return kept[0], np.repeat(totals / np.maximum(counts, 1), counts)


def _check_column(fit: Fit, labels: Labels, sources: Sources) -> None:
    if labels.column is None:
        return
    cells = sources.columns[labels.column]
    named = labels.named(cells).any(axis=1)
    words = as_words(cells[~named])
    others, counts = np.unique(words[~np.isin(words, (*BLANK_WORDS, "nan"))], return_counts=True)
    listed = ", ".join(others[np.argsort(-counts, kind="stable")[:8]].tolist())
    if not named.any():
        raise ConfigError(
            f"classes: no value of column {labels.column!r} names a class. It holds "
            f"{listed or 'only blanks'}: list the values that mean each, as in star = [1]"
        )
    if listed:
        fit.note(f"These values of {labels.column} name no class, and are no labels: {listed}.")


def _estimated(fit: Fit, classes: Classes, sources: Sources) -> np.ndarray | None:
    """As `predict` will find them: from estimators that did not see the row's redshift."""
    if not classes.members:
        return None
    model, found = fit.model, np.empty((len(sources), len(_BITS)), np.float32)
    members = [member for member in model.members if member.name in classes.members]
    folds = model.folds.of_rows(model.folds.known.rows_of(sources, has_ids=True))

    def estimate(fold: int) -> None:
        own = np.flatnonzero(folds == fold)
        for rows in np.array_split(own, len(own) // 2000 + 1):
            estimates = fit.chains[fold].estimate(members, sources[rows], {}, rows, model.grid)
            found[rows] = classes.estimated(estimates, len(rows))

    fit.map(estimate, np.unique(folds).tolist(), "Classifying")
    return found


def _fit_classifiers(fit: Fit, classes: Classes, training: ClassTraining) -> np.ndarray:
    """Add them to `classes`, unless any has too few labels. The result is each row's fold."""
    choice, codes = fit.method.classifier, training.possible @ _BITS
    folds, labelled = np.full(len(codes), UNSEEN), codes != _UNLABELLED
    asked_for = choice and (classes.labels.column or choice.create().required_columns())
    if choice is None or not (asked_for or len(np.unique(codes[labelled])) > 1):
        return folds
    n_folds, dealt = fit.method.fitting.folds if labelled.any() else 0, None
    if n_folds:
        dealt = _deal(fit, training.sources[labelled], codes[labelled], n_folds)
        folds[labelled] = dealt.folds

    def fit_one(fold: int) -> Classifier | TooFewRowsError:
        classifier, hidden = choice.create(), labelled & (folds == fold)
        sources = shown_to(classifier, training.sources)
        z = {key: np.where(hidden, np.nan, getattr(sources, key)) for key in ("z_spec", "z_star")}
        own = replace(
            training,
            sources=replace(sources, z_spec=z["z_spec"], z_star=z["z_star"]),
            possible=training.possible | hidden[:, None],
            rng=fit.rng("classifier", fold),
        )
        try:
            with plugin_checks.learning(classifier):
                classifier.fit(own)
        except TooFewRowsError as error:
            return error
        return classifier

    fitted = fit.map(fit_one, [*range(n_folds), UNSEEN], "Learning the classes")
    classifiers = [found for found in fitted if isinstance(found, Classifier)]
    if len(classifiers) == len(fitted):
        classes.classifiers, classes.folds = classifiers, dealt
        fit.note(f"The classifier learned from {labelled.sum():,} labelled sources.")
        for note in classifiers[-1].notes_:
            fit.note(f"The classifier: {note}")
    elif asked_for:
        error = next(found for found in fitted if isinstance(found, TooFewRowsError))
        fit.note(f"The classifier was left out: {error}, once a fold is held out.")
    return folds


def _deal(fit: Fit, sources: Sources, codes: np.ndarray, n_folds: int) -> Folds:
    """Each label is shared out evenly, and the rows of one source stay together."""
    known = KnownSources.of(sources, fit.data.known.ids is not None)
    z = np.nan_to_num(np.fmax(sources.z_spec, sources.z_star))
    by_label = {str(code): codes == code for code in np.unique(codes)}
    sources = replace(sources, z_spec=z, populations=by_label)
    return Folds.deal(sources, known, originals_of(sources, known), n_folds, fit.rng("labels"))
