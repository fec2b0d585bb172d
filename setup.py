"""Builds the C library with make, and links it into the extension. pyproject.toml has the rest.

With DOTPERF_BUILD set to a directory, make builds there and uses what it finds up to date.
"""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import PlatformError

# Each library's header, and its packages in Debian and in Fedora.
LIBRARIES = {
    "archive": ("archive.h", "libarchive-dev", "libarchive-devel"),
    "deflate": ("libdeflate.h", "libdeflate-dev", "libdeflate-devel"),
    "dw": ("elfutils/libdw.h", "libdw-dev", "elfutils-devel"),
    "elf": ("gelf.h", "libelf-dev", "elfutils-libelf-devel"),
    "iberty": ("stddef.h", "libiberty-dev", "binutils-devel"),  # its header's place varies
    "jansson": ("jansson.h", "libjansson-dev", "jansson-devel"),
    "seccomp": ("seccomp.h", "libseccomp-dev", "libseccomp-devel"),
    "lzma": ("lzma.h", "liblzma-dev", "xz-devel"),
    "z": ("zlib.h", "zlib1g-dev", "zlib-devel"),
    "zstd": ("zstd.h", "libzstd-dev", "libzstd-devel"),
}
COMPILER = shlex.split(os.environ.get("CC", "cc"))
USER_FLAGS = shlex.split(" ".join(os.environ.get(name, "") for name in ("CPPFLAGS", "CFLAGS", "LDFLAGS")))


def require(missing: list[tuple[str, str, str]]) -> None:
    """Each is a name, and its packages in Debian and in Fedora."""
    if missing:
        names, debian, fedora = zip(*missing)
        raise PlatformError(
            f"building dotperf needs {', '.join(names)}; on Debian or Ubuntu, run 'apt-get install "
            f"{' '.join(debian)}', and on Fedora, 'dnf install {' '.join(fedora)}'"
        )


def compiles(header: str, *options: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        command = [*COMPILER, *USER_FLAGS, "-x", "c", "-", "-o", f"{scratch}/probe", *options]
        source = f"#include <{header}>\nint main(void) {{ return 0; }}\n"
        return subprocess.run(command, input=source, text=True, capture_output=True).returncode == 0


def check_requirements() -> None:
    tools = [(COMPILER[0], "gcc", "gcc"), ("make", "make", "make")]
    require([tool for tool in tools if not shutil.which(tool[0])])
    missing = [
        (f"lib{name}", debian, fedora)
        for name, (header, debian, fedora) in LIBRARIES.items()
        if not compiles(header, f"-l{name}")
    ]
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        missing.append(("Python's headers", "python3-dev", "python3-devel"))
    require(missing)


def setting(path: str, pattern: str) -> str:
    (value,) = re.findall(pattern, Path(path).read_text())
    return str(value)


class BuildWithLibrary(build_ext):
    def build_extension(self, extension: Extension) -> None:
        check_requirements()
        with tempfile.TemporaryDirectory() as scratch:
            build = os.environ.get("DOTPERF_BUILD", scratch)
            jobs = len(os.sched_getaffinity(0))
            command = ["make", "-s", f"-j{jobs}", f"BUILD={build}", "library"]
            subprocess.run(command, env={"CFLAGS": "-O2", **os.environ}, check=True)
            extension.extra_objects = [f"{build}/libdotperf.a"]
            extension.extra_link_args += setting(f"{build}/dotperf.pc", r"Libs.private:(.*)").split()
            self.force = True  # setuptools does not know what the library is made of
            super().build_extension(extension)


setup(
    version=setting("common/version.h", r'DOTPERF_VERSION "(.*)"'),
    ext_modules=[
        Extension(
            "dotperf._core",
            sorted(map(str, Path("python/extension").glob("*.c"))),
            include_dirs=["."],
            extra_compile_args=["-std=gnu17", "-fvisibility=hidden"],
            extra_link_args=["-Wl,--as-needed,--gc-sections,--exclude-libs=ALL"],
            py_limited_api=True,
        )
    ],
    cmdclass={"build_ext": BuildWithLibrary},
    options={"bdist_wheel": {"py_limited_api": "cp39"}},
)
