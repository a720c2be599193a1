"""Checking users' settings against typed dataclasses, with messages that name the key."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from photzplug.errors import ConfigError, suggest

T = TypeVar("T")
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def parse(cls: type[T], settings: Any, where: str, folder: Path | None = None) -> T:
    """Build the dataclass `cls` from a table of settings found at the key path `where`.

    Keys may be in any letter case. Fields that are paths are taken as relative to `folder`.
    """
    settings = table(settings, where)
    known = option_names(cls)
    settings = match_keys(settings, known, where)
    if not known:
        return cls()
    try:
        parsed = _adapter(cls).validate_python(settings)
    except ValidationError as error:
        raise _error(where, _describe(error)) from None
    for name in known:
        if folder is not None:
            object.__setattr__(parsed, name, _located(getattr(parsed, name), folder))
    return parsed


def _located(value: Any, folder: Path) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_located(item, folder) for item in value)
    return (folder / value.expanduser()).absolute() if isinstance(value, Path) else value


def dump(options: Any) -> dict[str, Any]:
    """The JSON form of a dataclass, which `parse` takes back."""
    cls = type(options)
    return _adapter(cls).dump_python(options, mode="json") if option_names(cls) else {}


def table(settings: Any, where: str) -> Mapping[str, Any]:
    if not isinstance(settings, Mapping):
        raise _error(where, f"expected a table of settings, but got {settings!r}")
    return settings


def lower_keys(settings: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    """A copy in which `keys`, however they were typed, are in lower case."""
    return {k.casefold() if k.casefold() in keys else k: value for k, value in settings.items()}


def overlay(defaults: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    replaced = {key.casefold() for key in changes}
    return {**{k: v for k, v in defaults.items() if k.casefold() not in replaced}, **changes}


def option_names(cls: Any) -> list[str]:
    return [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []


def match_keys(settings: Mapping[str, Any], known: list[str], where: str) -> dict[str, Any]:
    """The settings under the known spelling of each key; an unknown key is an error."""
    spellings = {name.casefold(): name for name in known}
    matched = {}
    for key, value in settings.items():
        name = key if key in known else spellings.get(key.casefold())
        if name is None:
            raise _error(where, f"unknown key {key!r}. {suggest(key, known)}")
        if name in matched:
            raise _error(where, f"the key {name!r} is given twice")
        matched[name] = value
    return matched


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def _error(where: str, message: str) -> ConfigError:
    return ConfigError(f"{where}: {message}" if where else message)


def _describe(error: ValidationError) -> str:
    problem = error.errors()[0]
    key = problem["loc"][0] if problem["loc"] else None
    message = problem["msg"].removeprefix("Value error, ")
    if key is None:
        return message
    if problem["type"] == "missing" and len(problem["loc"]) == 1:
        return f"the key {key!r} is required"
    return f"{key} = {problem['input']!r} is not allowed: {message[0].lower()}{message[1:]}"
