"""Where a store's files are, and how one comes to be there whole or not at all."""

from __future__ import annotations

import contextlib
import datetime
import json
import os
from functools import cached_property
from typing import Any

from pyarrow import fs

from .. import BadInputError, NotFoundError, UnsupportedError, UsageError

FORMAT, VERSION = "dotperf-fleet", 1
MARKER = "store.json"
S3 = "s3://"
DAY = datetime.timedelta(days=1)
UNDATED = datetime.date(1970, 1, 1)  # for inputs without wall times, and those longer than a day


class Place:
    """A local path, or one in S3. It can be sent to another machine, which uses its own credentials."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.is_local = not name.startswith(S3)
        if self.is_local and "://" in name:
            raise UsageError(f"{name} is neither a path nor in S3; use a path, or s3://BUCKET/PREFIX")
        self.path = os.path.abspath(name) if self.is_local else name[len(S3) :].strip("/")
        if not name or not self.path:
            raise UsageError(f"'{name}' names nothing; use a path, or s3://BUCKET/PREFIX")
        self.endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        self.region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")

    @cached_property
    def files(self) -> Any:
        if self.is_local:
            return fs.LocalFileSystem()
        region = self.region or ("us-east-1" if self.endpoint else fs.resolve_s3_region(self.path.split("/")[0]))
        # By default, a busy server gets only a few seconds to answer.
        return fs.S3FileSystem(endpoint_override=self.endpoint, region=region, connect_timeout=10, request_timeout=60)

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "files"}


class Store(Place):
    def check(self, create: bool = False) -> None:
        """Fails unless it is a store that this release knows."""
        marker = f"{self.path}/{MARKER}"
        if not self.has(marker):
            if not create:
                raise NotFoundError(f"there is no store at {self.name}; make one with 'dotperf-fleet add'")
            is_taken = self.has(self.path) or any(name[0] != "." for name in self.names_in(self.path))
            if not is_taken:
                self.put(marker, json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n")
            elif not self.has(marker):  # another process may just have made it
                raise UsageError(f"{self.name} is neither a store nor empty; name the store first, then the inputs")
        with self.files.open_input_stream(marker) as file:
            text = file.read(1 << 16)
        try:
            found = json.loads(text)
            is_later = found["version"] > VERSION
            is_ours = found["format"] == FORMAT
        except (ValueError, KeyError, TypeError):
            is_ours = False
        if not is_ours:
            raise BadInputError(f"{self.name}/{MARKER} does not describe a store of {FORMAT}; restore it")
        if is_later:
            raise UnsupportedError(
                f"{self.name} is a store of version {found['version']}, and this release knows only version "
                f"{VERSION}; upgrade dotperf"
            )

    def has(self, path: str) -> bool:
        return bool(self.files.get_file_info(path).is_file)

    def names_in(self, folder: str) -> list[str]:
        return sorted(
            each.base_name for each in self.files.get_file_info(fs.FileSelector(folder, allow_not_found=True))
        )

    def input_file(self, date: datetime.date, input_id: str) -> str:
        return f"{self.path}/inputs/date={date}/{input_id}.parquet"

    def data_file(self, table: str, date: datetime.date, load_id: int) -> str:
        return f"{self.path}/{table}/date={date}/{load_id:016x}.parquet"

    def input_files(self, first: datetime.date | None, last: datetime.date | None) -> list[str]:
        """The files of `inputs` for all that may have samples on those days."""
        found = []
        for partition in self.names_in(f"{self.path}/inputs"):
            if not partition.startswith("date="):
                continue
            date = partition[len("date=") :]
            if date == str(UNDATED) or str(first - DAY if first else UNDATED) <= date <= str(last or datetime.date.max):
                folder = f"{self.path}/inputs/{partition}"
                names = self.names_in(folder)
                found += [f"{folder}/{name}" for name in names if name.endswith(".parquet") and name[0] not in "._"]
        return found

    def put(self, path: str, data: bytes) -> None:
        """When it returns, the file is durable. No reader ever sees a part of it."""
        if not self.is_local:
            with self.files.open_output_stream(path) as upload:
                upload.write(data)
            return
        folder = os.path.dirname(path)
        make_folder(folder)
        temporary = f"{folder}/.{os.urandom(8).hex()}.tmp"
        try:
            with open(temporary, "xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, path)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(temporary)
        sync_folder(folder)


def make_folder(path: str) -> None:
    if not os.path.isdir(path):
        make_folder(os.path.dirname(path))
        os.makedirs(path, exist_ok=True)
        sync_folder(os.path.dirname(path))


def sync_folder(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
