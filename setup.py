"""Builds the native core. Without a compiler the package installs all the same."""

import glob
import sysconfig

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Free-threaded builds of Python have no stable ABI.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")

# A fused multiply-add would round differently from NumPy. The others let the loops vectorise.
FLAGS = ["-O3", "-ffp-contract=off", "-fno-trapping-math", "-fno-strict-aliasing"]


class BuildCore(build_ext):
    """Passes the flags that the compiler at hand understands."""

    def build_extension(self, extension: Extension) -> None:
        extension.extra_compile_args = [] if self.compiler.compiler_type == "msvc" else FLAGS
        super().build_extension(extension)


def _extension(name: str, sources: str, headers: str = "") -> Extension:
    return Extension(
        name,
        sorted(glob.glob(sources)),
        depends=[*glob.glob(headers), *glob.glob("tracetype/*.h")],
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
        optional=True,
    )


setup(
    ext_modules=[
        _extension("tracing._native.core", "tracing/_native/*.c", "tracing/_native/*.h"),
        _extension("tracetype._native", "tracetype/_native.c"),
    ],
    cmdclass={"build_ext": BuildCore},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {},
)
