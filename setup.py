"""Builds the Cython kernels and installs plugins/ as photzplug.plugins."""

import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

UNIX = sys.platform != "win32"

kernels = [
    Extension(
        f"photzplug._ext.{source.stem}",
        [source.as_posix()],
        include_dirs=["ext"],
        depends=[header.as_posix() for header in Path("ext").glob("*.h")],
        libraries=["m"] if UNIX else [],
        # Without -fno-trapping-math the loops in the headers are not vectorised.
        # -fopenmp-simd honours their pragmas and links no runtime.
        extra_compile_args=(
            ["-O3", "-g0", "-fno-trapping-math", "-fno-math-errno", "-fopenmp-simd"] if UNIX else []
        ),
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
    ext_modules=cythonize(
        kernels,
        build_dir="build/cython",
        include_path=["ext"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
        },
    ),
)
