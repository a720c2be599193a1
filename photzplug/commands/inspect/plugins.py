"""Describing the plugins on offer, and their options."""

from __future__ import annotations

import inspect
import json
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter

from photzplug.errors import PluginError, suggest
from photzplug.plugin_host import options
from photzplug.plugin_host.kinds import KINDS, label_of
from photzplug.plugin_host.registry import registry


def list_plugins() -> list[tuple[str, str, str, str]]:
    """Each plugin's kind, name and package, and the first line of its description."""
    return [
        (label_of(kind), offer.plugin.name, offer.package, _doc(offer.plugin).partition("\n")[0])
        for kind in KINDS
        for offer in registry.offers(kind)
    ]


def describe_plugin(name: str) -> list[tuple[str, list[tuple[str, str, str]]]]:
    """For each plugin of this `name`, its description and each option's name, type and default."""
    found = [
        (
            f"{offer.plugin.name} ({label}, from {offer.package})\n\n{_doc(offer.plugin)}",
            _options(offer.plugin),
        )
        for kind, label in KINDS.items()
        for offer in registry.offers(kind)
        if offer.plugin.name.casefold() == name.casefold()
    ]
    if not found:
        hint = suggest(name, [row[1] for row in list_plugins()])
        raise PluginError(
            " ".join([f"there is no plugin named {name!r}.", hint, *broken_plugins()])
        )
    return found


def broken_plugins() -> list[str]:
    """A sentence on each plugin that failed to load."""
    return [f"{who} failed to load: {why}" for who, why in registry.broken.items()]


def _doc(plugin: type) -> str:
    return inspect.getdoc(plugin) or ""


def _options(plugin: type) -> list[tuple[str, str, str]]:
    if not options.option_names(plugin):
        return []
    schema = TypeAdapter(plugin).json_schema()
    required = schema.get("required", ())
    return [
        (name, _type(entry), "required" if name in required else _default(entry.get("default")))
        for name, entry in schema["properties"].items()
    ]


def _default(value: Any) -> str:
    return "not set" if value is None else json.dumps(value)


def _type(schema: Mapping[str, Any]) -> str:
    if choices := schema.get("anyOf"):
        return " or ".join(_type(choice) for choice in choices if choice.get("type") != "null")
    if choices := schema.get("enum"):
        return " or ".join(map(json.dumps, choices))
    if schema.get("type") == "array":
        return f"list of {_type(schema.get('items') or schema.get('prefixItems', [{}])[0])}"
    signs = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}
    bounds = [f"{sign} {schema[key]:g}" for key, sign in signs.items() if key in schema]
    return ", ".join([schema.get("format") or schema.get("type", "any"), *bounds])
