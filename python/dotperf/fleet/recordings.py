"""Which recordings a path stands for, and whether they are finished. SPEC.md specifies a folder of segments."""

from __future__ import annotations

import fcntl
import json
import os
import re

SEGMENT = re.compile(r"\d{8,}-\d{8}T\d{6}\.\d{9}Z-(?P<run>\d+)")


def segments_of(path: str) -> list[re.Match[str]] | None:
    """None unless it is a rotating folder."""
    try:
        with open(f"{path}/features", "rb") as file:
            if "segments" not in json.loads(file.read(1 << 16))["requires"]:
                return None
        return [match for match in map(SEGMENT.fullmatch, sorted(os.listdir(path))) if match]
    except (OSError, ValueError, KeyError, TypeError):
        return None  # opening it as a recording tells what is wrong


def has_recorder(folder: str) -> bool:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False


def is_being_recorded(path: str) -> bool:
    if not os.path.isdir(path) or os.path.exists(f"{path}/summary"):
        return False
    folder, name = os.path.split(os.path.realpath(path))
    segment, others = SEGMENT.fullmatch(name), segments_of(folder)
    if segment and others:  # the recorder of an earlier run has died
        return int(segment["run"]) == max(int(other["run"]) for other in others) and has_recorder(folder)
    return has_recorder(path)


def recordings_in(name: str) -> list[str]:
    """A rotating folder stands for its closed segments."""
    segments = segments_of(name)
    if segments is None:
        return [name]
    paths = [os.path.join(name, segment[0]) for segment in segments]
    return [path for path in paths if not is_being_recorded(path)]
