"""import-linter cannot see a plugin that is named in a string."""

import ast
import re
from pathlib import Path

import photzplug
from photzplug.plugin_host.kinds import KINDS
from photzplug.plugin_host.registry import registry

CORE = Path(photzplug.__file__).parent
# Names that are also plain words, or the names of standards and packages that the core writes for.
PLAIN = {"array", "column", "default", "flat", "magnitude", "none", "switch", "table", "text"}
PLAIN |= {"volume", "xray", "ecsv", "fits", "hdf5", "parquet", "qp", "photzplug", "mixture"}
PLAIN |= {"rest_frame", "radio_luminosity"}  # also a configuration key, and a formula
LOOKUPS = {"create", "find", "read_pz", "open_as", "open_table"}


def core_nodes():
    for path in CORE.rglob("*.py"):
        if path.relative_to(CORE).parts[0] not in ("demo", "plugins"):
            nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
            docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
            yield from ((path, n) for n in nodes if not (is_text(n) and id(n) in docstrings))


def is_text(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def test_no_string_in_the_core_names_a_plugin():
    kinds = set(KINDS) - {photzplug.Preset}  # Presets are named after surveys, as instruments are.
    offers = [offer for kind in kinds for offer in registry.offers(kind)]
    names = {offer.plugin.name for offer in offers if offer.package == "photzplug"}
    assert {"lima", "donley", "eazy-py"} <= names
    named = re.compile(rf"(?<![a-z])({'|'.join(map(re.escape, names - PLAIN))})(?![a-z])")
    found = []
    for path, node in core_nodes():
        if is_text(node) and named.search(node.value):
            found.append(f"{path}:{node.lineno}")
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in LOOKUPS:
            found += [f"{path}:{a.lineno}" for a in node.args if is_text(a) and a.value in names]
    assert not found
