"""Writing commented TOML in which names from a user's file stay text."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


class Page:
    """Paths are written relative to `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._lines: list[str] = []
        self._heading: str | None = None
        self.todo: list[str] = []

    @property
    def text(self) -> str:
        return "\n".join(self._lines) + "\n"

    def table(self, name: str) -> None:
        """Start a table. Its heading waits for its first line, so an empty one is left out."""
        self._heading = name

    def set(self, key: str, value: Any, note: str = "", *, off: bool = False) -> None:
        """A setting, which is commented out if it is `off`."""
        line = f"{'# ' if off else ''}{_key(key)} = {self._value(value)}"
        self._add(f"{line}  # {_one_line(note)}" if note else line)

    def remark(self, text: str) -> None:
        self._add(f"# {_one_line(text)}")

    def ask(self, sentence: str) -> None:
        """Note something that the user must decide."""
        self.todo.append(_one_line(sentence))
        self.remark(f"TO DO: {sentence}")

    def _add(self, line: str) -> None:
        if self._heading:
            self._lines += ["", f"[{self._heading}]"]
        self._heading = None
        self._lines.append(line)

    def _value(self, value: Any) -> str:
        if isinstance(value, Mapping):
            return f"{{ {', '.join(f'{_key(k)} = {self._value(v)}' for k, v in value.items())} }}"
        if isinstance(value, list):
            return f"[{', '.join(map(self._value, value))}]"
        if isinstance(value, Path):
            # The file itself is not resolved: its companions lie beside the link.
            relative = Path(os.path.relpath(value.parent.resolve() / value.name, self._folder))
            text = relative.as_posix()
            return _quoted(f"./{text}" if text.startswith("~") else text)  # or it would mean home
        return _quoted(value) if isinstance(value, str) else repr(value)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _quoted(name)


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", escaped) + '"'


def _one_line(text: str) -> str:
    return _CONTROL.sub(" ", text)
