"""Builds the Cython kernels and installs plugins/ as photzplug.plugins."""

import copy
import os
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

UNIX = sys.platform != "win32"
# Without -fno-trapping-math the loops in the headers are not vectorised.
# -fopenmp-simd honours their pragmas and links no runtime.
# Python's own flags have -fwrapv, under which GCC may gather what it could load whole.
FLAGS = "-O3 -g0 -fno-wrapv -fno-trapping-math -fno-math-errno -fopenmp-simd -Wno-unused-function"
DIRECTIVES = "boundscheck=False,wraparound=False,cdivision=True,initializedcheck=False"


class BuildKernels(build_ext):
    """Runs Cython in a process for each kernel, so that it is as parallel as the C compiler."""

    def build_extension(self, ext: Extension) -> None:
        c_file = Path(self.build_temp, f"{ext.name}.c")
        c_file.parent.mkdir(parents=True, exist_ok=True)
        flags = ["-3", "-X", DIRECTIVES, "-I", "ext", "--module-name", ext.name, "-o", c_file]
        subprocess.run([sys.executable, "-m", "cython", *flags, *ext.sources], check=True)
        translated = copy.copy(ext)
        translated.sources = [str(c_file)]
        super().build_extension(translated)


kernels = [
    Extension(
        f"photzplug._ext.{source.stem}",
        [source.as_posix()],
        include_dirs=["ext"],
        libraries=["m"] if UNIX else [],
        # Cython's own marks functions "unused", and clang refuses to make clones of those.
        define_macros=[("CYTHON_INLINE", "inline")],
        extra_compile_args=FLAGS.split() if UNIX else [],
    )
    for source in sorted(Path("ext").glob("*.pyx"))
]

setup(
    packages=[
        *find_packages(include=["photzplug", "photzplug.*"]),
        "photzplug.plugins",
        *(f"photzplug.plugins.{name}" for name in find_packages("plugins")),
    ],
    package_dir={"photzplug": "photzplug", "photzplug.plugins": "plugins"},
    # .ci/run takes the kernels from the wheel that it has just built.
    ext_modules=[] if os.environ.get("PHOTZPLUG_SKIP_KERNELS") else kernels,
    cmdclass={"build_ext": BuildKernels},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
