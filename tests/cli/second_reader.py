"""second_reader.py PATH: the counts of a directory, archive, stream or folder of segments, by SPEC.md and nothing else.

It prints JSON: samples and period by event and by CPU, and the samples that were lost.
"""

import json
import re
import struct
import subprocess
import sys
import tarfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

MAGIC = b"dotperf stream\n\x01"
LOST, SAMPLE = 2, 9
KNOWN = {"zstd", "excerpt"}
SEGMENT = re.compile(r"\d{8,}-\d{8}T\d{6}\.\d{9}Z-\d+")
ADDR, PERIOD = 1 << 3, 1 << 8


def load(path: Path) -> dict[str, bytes]:
    if path.is_dir():
        return {str(file.relative_to(path)): file.read_bytes() for file in path.rglob("*") if file.is_file()}
    data, at, files = path.read_bytes(), len(MAGIC), dict[str, bytes]()
    if not data.startswith(MAGIC):
        with tarfile.open(path) as tar:
            return {member.name.partition("/")[2]: file.read() for member in tar if (file := tar.extractfile(member))}
    while at + 16 <= len(data):
        size, name_size, mark = struct.unpack_from("<QII", data, at)
        if mark != 0x2B2B2B2B:
            break
        name, at = data[at + 16 : at + 16 + name_size].decode(), at + 16 + name_size
        files[name], at = files.get(name, b"") + data[at : at + size], at + size
    return files


class Recording:
    def __init__(self, path: Path) -> None:
        self.files = load(path)
        self.features = json.loads(self.file("features"))
        if int(self.features["format_version"]) > 1 or set(self.features.get("requires", [])) - KNOWN:
            sys.exit("this reader does not know that version, or one of its requirements")
        self.order = {"little": "<", "big": ">"}[self.features["byte_order"]]

    def file(self, name: str) -> bytes:
        if name in self.files or name + ".zst" not in self.files:
            return self.files.get(name, b"")
        return subprocess.run(["zstd", "-dc"], input=self.files[name + ".zst"], capture_output=True).stdout

    def records(self, name: str) -> Iterator[tuple[int, bytes]]:
        data, at = self.file(name), 0
        while at + 8 <= len(data):
            kind, _, size = struct.unpack_from(self.order + "IHH", data, at)
            if size < 8 or size % 8 or at + size > len(data):
                return
            yield kind, data[at + 8 : at + size]
            at += size

    def number(self, data: bytes, offset: int) -> int:
        return int(struct.unpack_from(self.order + "Q", data, offset)[0])

    def sampled_cpus(self) -> set[int]:
        changes = [change for change in map(json.loads, self.file("hotplug").splitlines()) if change["covered"]]
        return {int(cpu["cpu"]) for cpu in self.features["cpus"] + changes if cpu.get("sampled")}


def recordings(path: Path) -> list[Path]:
    marker = path / "features"
    if marker.is_file() and json.loads(marker.read_bytes()).get("requires") == ["segments"]:
        return [inner for inner in path.iterdir() if SEGMENT.fullmatch(inner.name)]
    return [path]


def count(recording: Recording, samples: Counter[tuple[str, int]], periods: Counter[tuple[str, int]]) -> int:
    """Returns the samples that were lost."""
    window = recording.features.get("excerpt", {}).get("window", {"from_ns": 0, "until_ns": 2**64})
    events = json.loads(recording.file("evlist"))["events"]
    attrs = [bytes.fromhex(event["attr"]) for event in events]
    lost = 0
    for cpu in recording.sampled_cpus():
        ids = recording.file(f"ring_buffers/cpu{cpu}/ids")
        event_of = {key: event for key, event in struct.iter_unpack(recording.order + "QQ", ids[: len(ids) // 16 * 16])}
        for kind, body in recording.records(f"ring_buffers/cpu{cpu}/raw.trace"):
            lost += recording.number(body, 8) if kind == LOST else 0
            if kind != SAMPLE or not int(window["from_ns"]) <= recording.number(body, 24) < int(window["until_ns"]):
                continue
            index = event_of[recording.number(body, 0)] if len(events) > 1 else 0
            period, fields = recording.number(attrs[index], 16), recording.number(attrs[index], 24)
            key = events[index]["name"], cpu
            samples[key] += 1
            periods[key] += recording.number(body, 40 if fields & ADDR else 32) if fields & PERIOD else period
    summary = json.loads(recording.file("summary") or "{}")
    if summary.get("lost_exact"):
        lost = sum(int(cpu.get("lost", 0)) for cpu in summary["cpus"])
    return lost


def main() -> None:
    samples, periods = Counter[tuple[str, int]](), Counter[tuple[str, int]]()
    lost = sum(count(Recording(path), samples, periods) for path in recordings(Path(sys.argv[1])))
    print(json.dumps({"rows": sorted([*key, samples[key], periods[key]] for key in samples), "lost": lost}))


if __name__ == "__main__":
    main()
