from dataclasses import dataclass

import numpy as np

import photzplug
from photzplug.cli.app import pairs


def test_a_list_reaches_any_format(cli, tmp_path):
    given = []

    @dataclass
    class Listed(photzplug.PzFormat):
        name = "listed"
        span: tuple[float, float]
        label: str

        @classmethod
        def identify(cls, path):
            return False

        def open(self, path):
            given.append((self.span, self.label))
            return photzplug.InMemory(photzplug.Gaussians(np.ones(3), np.full(3, 0.1)))

    (tmp_path / "pz").write_text("x")
    options = "--option", "span=[0, 7]", "--option", "label=007"
    with photzplug.register(Listed):
        cli("inspect", tmp_path / "pz", "--format", "listed", *options)
        cli("convert", tmp_path / "pz", "-o", tmp_path / "out", "--format", "listed", *options)
    assert len(given) > 1 and set(given) == {((0, 7), "007")}


def test_what_only_looks_like_a_list_stays_text():
    assert pairs(["z=[O III]"], "--option") == {"z": "[O III]"}
    assert pairs(["eazy=[12]"], "--external") == {"eazy": "[12]"}
