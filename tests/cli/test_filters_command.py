import re
import shlex
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(done):
    return [line.split() for line in done.out.splitlines()[1:]]


def test_the_guides_commands_run(cli):
    guide = (Path(__file__).parents[2] / "docs/filters.md").read_text("utf-8")
    for line in re.findall(r"(?m)^photzplug (.*)", guide):
        cli(*shlex.split(line))
    assert Path("r_bands.png").read_bytes().startswith(b"\x89PNG")
    assert Path("bands.pdf").read_bytes().startswith(b"%PDF")
    assert "--overwrite" in cli("filters", "sdss_r0", "-o", "bands.pdf", expect=2).err


def test_a_name_gives_one_curve_and_a_word_all_that_hold_it(cli):
    ((name, _, pivot, _),) = table(cli("filters", "SDSS_R0"))
    assert name == "sdss_r0" and float(pivot) == pytest.approx(0.6175, abs=0.001)
    assert [row[0] for row in table(cli("filters", "twomass_"))] == [
        "twomass_H", "twomass_J", "twomass_Ks",
    ]  # fmt: skip
    assert "Did you mean 'sdss_r0'?" in cli("filters", "sdds_r0", expect=2).err


def test_files_and_configurations(cli):
    Path("box.txt").write_text("500 0\n500 1\n600 1\n600 0\n")
    assert table(cli("filters", "box.txt", "--unit", "nm"))[0][-2:] == ["0.5492", "0.1000"]
    Path("FILTER.RES").write_text("3 tent\n1 5000 0\n2 5500 1\n3 6000 0\n")
    assert "--number" in cli("filters", "FILTER.RES", expect=2).err
    assert table(cli("filters", "FILTER.RES", "--number", 1))[0][-1] == "0.0500"
    Path("field.toml").write_text(
        '[bands]\nr = { mag = "r", err = "er", filter = "sdss_r0" }\nx = { mag = "x", err = "ex" }'
    )
    assert [row[:2] for row in table(cli("filters", "field.toml"))] == [
        ["r", "sdss_r0"], ["x", "none"],
    ]  # fmt: skip
