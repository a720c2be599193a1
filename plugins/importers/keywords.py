"""Parameter files with a keyword and its value on each line."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from photzplug import InputError
from photzplug.plugins._io.content import first_bytes, reading
from photzplug.toolkit import suggest

MAX_BYTES = 1 << 20
_WORD = re.compile(r'"([^"]*)"|([^\s,;|="]+)')


def read_words(path: Path) -> list[list[str]]:
    """The words of each line that has any, without comments."""
    with reading(path, "text"):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_BYTES >> 20} MB")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        if "\0" in text:
            raise InputError("it is not plain text; save it as UTF-8")
    lines = (_WORD.findall(line.partition("#")[0]) for line in text.splitlines())
    return [words for line in lines if (words := [a or b for a, b in line if a or b])]


def has_keywords(path: Path, names: Collection[str]) -> bool:
    """Whether two of the `names` start lines near the top of the file."""
    text = first_bytes(path, 1 << 16).decode("utf-8-sig", "replace").upper()
    return len(set(re.findall(r'(?:^|[\r\n])[ \t,;"]*(\w+)', text)).intersection(names)) > 1


def as_number(word: str, what: str) -> float:
    try:
        number = float(word)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{what} should be a number, but is {word[:40]!r}")
    return number


class Keywords:
    """A file's keywords, over the code's `defaults` and under those that the user has `given`.

    Only the keywords in `defaults` can be given. As in both codes, a later line wins.
    """

    def __init__(self, path: Path, defaults: Mapping[str, str], given: Mapping[str, str]) -> None:
        self.path, self._given = path, {key.upper(): value for key, value in given.items()}
        for key in self._given.keys() - defaults.keys():
            raise InputError(f"the keyword {key} is not imported. {suggest(key, defaults)}")
        self._values = {key: [value] if value else [] for key, value in defaults.items()}
        self._values |= {key.upper(): rest for key, *rest in read_words(path) if rest}
        self._values |= {key: value.split(",") for key, value in self._given.items()}

    def words(self, key: str) -> list[str]:
        return self._values[key]

    def word(self, key: str) -> str:
        return next(iter(self._values[key]), "")

    def number(self, key: str) -> float:
        return as_number(self.word(key), f"{self.path}: {key}")

    def integer(self, key: str) -> int:
        """Exact at any size, as a context of over 53 bands must be."""
        word = self.word(key)
        return int(word) if re.fullmatch(r"-?\d{1,99}", word) else int(self.number(key))

    def choice(self, key: str, *allowed: str) -> str:
        """The one of the `allowed` values that the keyword starts with, or is short for."""
        word = self.word(key).upper()
        found = [one for one in allowed if word and (word.startswith(one) or one.startswith(word))]
        if len(found) != 1:
            raise InputError(f"{self.path}: {key} should be {' or '.join(allowed)}, not {word!r}")
        return found[0]

    def is_on(self, key: str) -> bool:
        return self.choice(key, "Y", "N", "1", "0", "T", "F") in "Y1T"

    def place(self, key: str, folders: Iterable[Path]) -> Path:
        """The path in the first of the `folders` that has it. The user's own starts from here."""
        name = Path(os.path.expandvars(self.word(key))).expanduser()
        places = [folder / name for folder in ([Path.cwd()] if key in self._given else folders)]
        return next((place for place in places if place.exists()), places[0])

    def file(self, key: str, folders: Iterable[Path]) -> Path:
        """The same, for a file that must exist."""
        if not (path := self.place(key, folders)).is_file():
            cause = f"is {path}, which is no file" if self.word(key) else "is not set"
            raise InputError(f"{self.path}: {key} {cause}. Give it with --set {key}=PATH")
        return path

    def folders(self) -> list[Path]:
        """Where the code may have been run. It copies its parameters to a folder of outputs."""
        return [self.path.parent, Path.cwd(), self.path.parent.parent]

    def run_folder(self, key: str) -> Path:
        """The one from which the `key` names a file. Outputs elsewhere are another run's."""
        return next((f for f in self.folders() if (f / self.word(key)).is_file()), self.path.parent)


def unique(name: str, taken: Collection[str]) -> str:
    """A band's name, made of a file's or a column's."""
    name = re.sub(r"\W+", "_", name).strip("_") or "band"
    while name in taken:
        name += "_2"
    return name
