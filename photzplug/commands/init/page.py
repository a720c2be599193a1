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
        notices: Other sentences that the user should see.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._heading = folder.resolve(), ""
        self.text = ""
        self.todo: list[str] = []
        self.notices: list[str] = []

    def table(self, name: str) -> None:
        """Start the table `name`. Its heading waits for a line, so an empty one is left out."""
        self._heading = f"\n[{name}]\n" if name else ""

    def set(self, key: str, value: Any, note: str = "", *, off: bool = False) -> None:
        """Write `key` = `value` with a `note` beside it. It is commented out if it is `off`."""
        if isinstance(value, Path):
            # The file itself is not resolved: its companions lie beside the link.
            path = Path(os.path.relpath(value.parent.resolve() / value.name, self._folder))
            value = re.sub("^~", "./~", path.as_posix())  # or it would mean home
        line = _assignment(key, value)
        self._add(f"{'# ' if off else ''}{line}{f'  # {note}' if note else ''}")

    def has(self, column: str) -> bool:
        """Whether a line so far, even one that is commented out, gives `column` as a value."""
        return tomlkit.item(column).as_string() in self.text

    def tell(self, sentence: str) -> None:
        """Note, in a `sentence`, something that the user need only know."""
        self.notices.append(_one_line(sentence))
        self.remark(sentence)

    def remark(self, text: str) -> None:
        """Write `text` as a comment."""
        self._add(f"# {text}" if text else "")

    def ask(self, sentence: str) -> None:
        """Note, in a `sentence`, something that the user must decide."""
        self.todo.append(_one_line(sentence))
        self.remark(f"TO DO: {sentence}")

    def _add(self, line: str) -> None:
        self.text += f"{self._heading}{_one_line(line)}\n"
        self._heading = ""


def _assignment(key: str, value: Any) -> str:
    return f"{tomlkit.key(key).as_string()} = {_inline(value)}"


def _inline(value: Any) -> str:
    """Spaced as in the manual."""
    if isinstance(value, dict):
        return f"{{ {', '.join(_assignment(*item) for item in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return tomlkit.item(value).as_string()


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", text)
