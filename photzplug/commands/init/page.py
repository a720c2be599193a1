"""Writing commented TOML in which names from a user's file stay text."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

import tomlkit


class Page:
    """A configuration that is being drafted.

    Args:
        folder: Paths are written relative to it.

    Attributes:
        text: The TOML so far.
        todo: The sentences that were given to `ask`.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._heading = folder.resolve(), ""
        self.text = ""
        self.todo: list[str] = []

    def table(self, name: str) -> None:
        """Start the table `name`. Its heading waits for a line, so an empty one is left out."""
        self._heading = f"\n[{name}]\n"

    def set(self, key: str, value: Any, note: str = "", *, off: bool = False) -> None:
        """Write `key` = `value` with a `note` beside it. It is commented out if it is `off`."""
        if isinstance(value, Path):
            # The file itself is not resolved: its companions lie beside the link.
            path = Path(os.path.relpath(value.parent.resolve() / value.name, self._folder))
            value = re.sub("^~", "./~", path.as_posix())  # or it would mean home
        written = tomlkit.item(value).as_string()
        if isinstance(value, dict):
            (table := tomlkit.inline_table()).update(value)
            written = f"{{ {table.as_string()[1:-1]} }}"  # spaced as in the manual
        line = f"{tomlkit.key(key).as_string()} = {written}"
        self._add(f"{'# ' if off else ''}{line}{f'  # {note}' if note else ''}")

    def remark(self, text: str) -> None:
        """Write `text` as a comment."""
        self._add(f"# {text}")

    def ask(self, sentence: str) -> None:
        """Note, in a `sentence`, something that the user must decide."""
        self.todo.append(_one_line(sentence))
        self.remark(f"TO DO: {sentence}")

    def _add(self, line: str) -> None:
        self.text += f"{self._heading}{_one_line(line)}\n"
        self._heading = ""


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", text)
