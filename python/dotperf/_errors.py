"""The library's errors and warnings as Python's."""

from __future__ import annotations

import sys


class Error(Exception):
    """Any failure of dotperf. The message names the cause and then the fix."""

    __module__ = "dotperf"


class UsageError(Error, ValueError):
    """An option or an event's name is wrong."""

    __module__ = "dotperf"


class NotFoundError(Error, FileNotFoundError):
    """There is no such file or process, or no such event in a recording."""

    __module__ = "dotperf"


class ForbiddenError(Error, PermissionError):
    """This user may not."""

    __module__ = "dotperf"


class BadInputError(Error, ValueError):
    """A file is no recording, or too damaged to read."""

    __module__ = "dotperf"


class UnsupportedError(Error, OSError):
    """This machine cannot."""

    __module__ = "dotperf"


class RecordingWarning(UserWarning):
    """A reason to trust a result less."""

    __module__ = "dotperf"
    code: str


# By dotperf_code.
CLASSES: dict[int, type[Error]] = {
    2: UsageError,
    3: NotFoundError,
    4: ForbiddenError,
    5: BadInputError,
    6: UnsupportedError,
}
# What acts on a terminal. A message may quote a name from the recording.
ACTIVE = (range(0x20), range(0x7F, 0xA0), range(0x2028, 0x202F), range(0x2066, 0x206A))


def inert(message: bytes) -> str:
    escapes = {code: "".join(f"\\x{byte:02x}" for byte in chr(code).encode()) for codes in ACTIVE for code in codes}
    return message.decode(errors="backslashreplace").translate(escapes)


def warn(code: bytes, message: bytes) -> None:
    import warnings

    warning = RecordingWarning(inert(message))
    warning.code = code.decode()
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == "dotperf":
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


def report(warnings: list[tuple[bytes, bytes]] | None, code: int, message: bytes) -> None:
    """The extension calls this after a call that gave warnings, or an error with a code other than 0."""
    for warning in warnings or ():
        warn(*warning)
    if code:
        raise CLASSES.get(code, Error)(inert(message))


# The packages in Debian and in Fedora that a wheel needs where it is installed.
PACKAGES = {
    "libarchive": ("libarchive13", "libarchive"),
    "libdeflate": ("libdeflate0", "libdeflate"),
    "libdw": ("libdw1", "elfutils-libs"),
    "libelf": ("libelf1", "elfutils-libelf"),
    "libjansson": ("libjansson4", "jansson"),
    "liblzma": ("liblzma5", "xz-libs"),
    "libseccomp": ("libseccomp2", "libseccomp"),
    "libz": ("zlib1g", "zlib"),
    "libzstd": ("libzstd1", "libzstd"),
}


def explain_import(error: ImportError) -> ImportError:
    packages = PACKAGES.get(str(error).partition(".so")[0])
    if not packages:
        return error
    return ImportError(f"{error}; install {packages[0]} on Debian or Ubuntu, or {packages[1]} on Fedora")
