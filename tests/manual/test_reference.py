"""The reference lists every public name, and each name's docstring explains its arguments."""

import doctest
import enum
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

import photzplug
from photzplug import toolkit
from photzplug.data import pdfs

DOCS = Path(__file__).parents[2] / "docs"


def listed(page, module):
    text = (DOCS / page).read_text(encoding="utf-8")
    return sorted(re.findall(rf"(?m)^::: {re.escape(module)}\.(\w+)$", text))


def test_the_reference_lists_exactly_the_top_level_names():
    assert listed("api.md", "photzplug") == sorted(set(photzplug.__all__) - {"testing", "toolkit"})


@pytest.mark.parametrize(
    ("page", "module"),
    [
        ("toolkit.md", "photzplug.toolkit"),
        ("api.md", "photzplug.demo"),
        ("api.md", "photzplug.metrics"),
        ("api.md", "photzplug.report"),
        ("api.md", "photzplug.testing"),
    ],
)
def test_a_page_lists_exactly_a_modules_names(page, module):
    assert listed(page, module) == sorted(import_module(module).__all__)


def arguments(thing):
    """Those that a caller passes. Users call no enum, exception or Model."""
    if inspect.isclass(thing) and issubclass(thing, enum.Enum | Exception | photzplug.Model):
        return []
    names = inspect.signature(thing).parameters
    return [name for name in names if name not in ("self", "cls") and not name.startswith("_")]


def omissions(thing):
    # A dataclass with no docstring is given its signature as one.
    text = thing.__doc__ or ""
    if not text or text.startswith(f"{thing.__name__}("):
        return [f"{thing.__qualname__} has no docstring"]
    return [
        f"{thing.__qualname__} does not describe `{name}`"
        for name in arguments(thing)
        if not re.search(rf"(?m)^\s+\**{name}: \S", text)
    ]


def public_callables():
    for module in (photzplug, toolkit):
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.isclass(thing) or inspect.isfunction(thing):
                yield pytest.param(thing, id=name)


@pytest.mark.parametrize("thing", list(public_callables()))
def test_a_public_name_describes_each_of_its_arguments(thing):
    assert omissions(thing) == []


def test_an_argument_that_is_only_mentioned_is_not_described():
    def shift(z, step):
        """Add the step.

        Args:
            z: Redshifts.
        """

    assert [text.split()[-1] for text in omissions(shift)] == ["`step`"]


def test_the_example_in_help_on_pdfs_is_right():
    failed, tried = doctest.testmod(pdfs)
    assert tried and not failed


def test_the_toolkits_example_prints_what_it_says(capsys):
    text = (DOCS / "toolkit.md").read_text(encoding="utf-8")
    code = re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]
    exec(code, {})
    assert code.endswith(f"# {capsys.readouterr().out}")
