"""The manual's commands run as written, and its tables leave nothing out."""

import dataclasses
import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest

from photzplug import Flag, load_config
from photzplug.config import field
from photzplug.config.method import Fitting
from photzplug.config.sections import GridSettings, Output, Radio
from photzplug.model.result import OWN_COLUMNS

DOCS = Path(__file__).parents[2] / "docs"


def read(page):
    return (DOCS / page).read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", read(page), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    ("page", "product"),
    [
        ("merging.md", "calibrated/metrics.json"),
        ("nz.md", "nz/nz.fits"),
        ("formats.md", "named/pz.hdf5"),
        ("tutorial.md", "tutorial/sed/report.html"),
    ],
)
def test_a_pages_commands_run_in_an_empty_folder(
    cli, request, tmp_path, monkeypatch, page, product
):
    monkeypatch.chdir(tmp_path)
    if "samples/" in read(page):
        Path("samples").symlink_to(request.getfixturevalue("shared") / "samples")
    printed = ""
    for language, code in blocks(page):
        if language == "python":
            exec(code, {})
        elif language == "text":
            assert code in printed
        # Our own commands run in this process, which saves starting Python for each.
        for part in re.split(r"(?m)^(photzplug .*)\n", code) if language == "sh" else ():
            if part.startswith("photzplug "):
                printed = cli(*shlex.split(part)[1:]).out
            elif part:
                subprocess.run(["sh", "-ec", part], check=True, capture_output=True)
    assert Path(product).is_file()


def test_the_example_configurations_are_valid():
    examples = [tomllib.loads(code) for _, code in blocks("configuration.md")]
    first, *others = [load_config(example) for example in examples]
    assert others and set(first.method.estimators) == {"gpz_galaxy", "ir", "everyone"}


def test_every_key_column_and_flag_is_documented():
    tables = (Fitting, GridSettings, Radio, Output)
    keys = [*field.KEYS, *(field.name for table in tables for field in dataclasses.fields(table))]
    text = read("configuration.md") + read("catalogues.md")
    assert [key for key in keys if f"`{key}`" not in text] == []
    text = read("outputs.md")
    assert [name for name in OWN_COLUMNS if f"`{name}`" not in text] == []
    documented = re.findall(r"(?m)^\| (\d+) \| `(\w+)`", text)
    assert documented == [(str(flag.value), flag.name) for flag in Flag]
