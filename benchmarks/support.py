"""The tests' writers of other codes' files and makers of sources, for the benchmarks."""

import sys
from importlib import import_module
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
write = import_module("pz_files")
twin = import_module("gpz_twin")
