"""The errors that photzplug raises. Each message names the cause and, where it can, the fix."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class PhotzplugError(Exception):
    """The base of every error that a user can put right."""


class ConfigError(PhotzplugError):
    """A configuration or an option is wrong."""


class InputError(PhotzplugError):
    """A catalogue or P(z) file is missing, damaged or unfit for the job."""


class CompanionError(InputError):
    """A file is one of a code's outputs, but not the one that holds its P(z)."""


class NoRowsError(InputError):
    """A P(z) file is sound, but holds no source. Among partitions, that is no fault."""


class TooFewRowsError(InputError):
    """There are too few rows to fit on. An estimator that raises this is left out."""


class ModelError(PhotzplugError):
    """A model file cannot be used."""


class OutputError(PhotzplugError):
    """An output cannot be written, or would replace something."""


class PluginError(PhotzplugError):
    """A plugin is missing, broken, or returned something that its contract forbids."""


class MissingExtraError(PhotzplugError, ImportError):
    """A feature needs an optional package that is not installed."""


def import_extra(module: str, extra: str, feature: str) -> ModuleType:
    """Import an optional dependency, or tell the user how to install it.

    Args:
        module: The module to import.
        extra: The extra of photzplug that installs it.
        feature: What needs it, as the subject of the error's sentence.

    Returns:
        The module.

    Raises:
        MissingExtraError: If it cannot be imported.
    """
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{feature} needs the {extra} extra ({error}). "
            f'In photzplug\'s folder, run: pip install ".[{extra}]"'
        ) from error


def suggest(name: str, known: Iterable[str]) -> str:
    """Write the sentence that ends an error about an unknown name.

    Args:
        name: What the user wrote.
        known: The valid names.

    Returns:
        "Did you mean ...?" if one is similar in any letter case, or else a list of up to 30.
    """
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    names = list(by_folded.values())
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."


def cause_of(error: BaseException) -> str:
    """Describe an error in a plugin's code.

    Args:
        error: What the plugin raised.

    Returns:
        The first line of its message, led by its type unless it is a `PluginError`.
    """
    text = str(error).partition("\n")[0]
    return text if isinstance(error, PluginError) else f"{type(error).__name__}: {text}"


def list_failures(causes: Mapping[str, str]) -> str:
    """Describe the plugins that failed, to follow a message that their failure may explain.

    Args:
        causes: The cause of each failure, by the plugin's name.

    Returns:
        A sentence on each, with a space before it.
    """
    return "".join(f" {who} failed: {why.rstrip('.')}." for who, why in causes.items())


@contextmanager
def naming(where: str | None) -> Iterator[None]:
    """Prefix the message of any `PhotzplugError` that is raised in this context.

    Args:
        where: The file or the key that is being read, or None for no prefix.
    """
    try:
        yield
    except PhotzplugError as error:
        if where is not None:
            error.args = (f"{where}: {error}",)
        raise
