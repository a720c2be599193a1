"""The files that a path, a folder or a glob stands for."""

import glob
import re
from pathlib import Path


def files_below(source: Path) -> tuple[Path, list[Path]]:
    """List a folder at every depth, or expand a glob. Hidden files are left out.

    Args:
        source: The folder or glob.

    Returns:
        The deepest folder that it names, and the paths below that, with tile2 before tile10.
    """
    root, pattern = source.absolute(), "**/*"
    while not root.is_dir():
        root = root.parent
        pattern = str(source.absolute().relative_to(root))
    names = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207 (skips hidden files)
    names.sort(key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))
    return root, [Path(name) for name in names if not (root / name).is_dir()]


def files_of(source: Path) -> list[Path]:
    """The file `source` itself, or those that `files_below` finds, less any broken links."""
    if source.is_file():
        return [source]
    root, names = files_below(source)
    return [root / name for name in names if (root / name).is_file()]
