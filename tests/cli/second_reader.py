"""second_reader.py PATH: the counts of a directory, archive, stream or folder of segments, by SPEC.md and nothing else.

It prints JSON: samples and period by event and by CPU, the samples that were lost, the totals of
frames, branches and weights, and the count and length of each source's intervals.
"""

import json
import re
import struct
import subprocess
import sys
import tarfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

MAGIC = b"dotperf stream\n\x01"
LOST, COMM, FORK, SAMPLE = 2, 3, 7, 9
KNOWN = {"zstd", "excerpt", "unwound-stacks", "group-reads", "branch-call-stacks"}
SEGMENT = re.compile(r"\d{8,}-\d{8}T\d{6}\.\d{9}Z-\d+")
ADDR, READ, CALLCHAIN, PERIOD, RAW, BRANCHES, REGISTERS, STACK, WEIGHT = (
    1 << n for n in (3, 4, 5, 8, 10, 11, 12, 13, 14)
)
CALL_STACK, INHERIT, MUTEX, FIRST_CONTEXT = 1 << 11, 2, 0x20, 2**64 - 4095


@dataclass
class Sample:
    event: int
    cpu: int
    tid: int
    time: int
    period: int
    counts: dict[int, int] = field(default_factory=dict)  # by id
    raw: bytes = b""
    totals: Counter[str] = field(default_factory=Counter)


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
        self.events = json.loads(self.file("evlist"))["events"]
        self.attrs = [bytes.fromhex(event["attr"]).ljust(128, b"\0") for event in self.events]
        self.event_of: dict[int, int] = {}
        for cpu in self.sampled_cpus():
            ids = self.file(f"ring_buffers/cpu{cpu}/ids")
            for key, event in struct.iter_unpack(self.order + "QQ", ids[: len(ids) // 16 * 16]):
                self.event_of[key] = event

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

    def decode(self, cpu: int, body: bytes) -> Sample:
        event = self.event_of[self.number(body, 0)] if len(self.events) > 1 else 0
        period, fields, read_format = (self.number(self.attrs[event], offset) for offset in (16, 24, 32))
        words = iter(struct.unpack(f"{self.order}{len(body) // 8 - 4}Q", body[32:]))

        def take(count: int) -> list[int]:
            return [next(words) for _ in range(count)]

        take(bool(fields & ADDR))
        tid, time = struct.unpack_from(self.order + "iQ", body, 20)
        sample = Sample(event, cpu, tid, time, next(words) if fields & PERIOD else period)
        if fields & READ:
            members, *_times = take(1 + bin(read_format & 3).count("1"))
            for _ in range(members):
                count, key, *_lost = take(2 + bool(read_format & 16))
                sample.counts[key] = count
        if fields & CALLCHAIN:
            sample.totals["frames"] = sum(1 < address < FIRST_CONTEXT for address in take(next(words)))
        if fields & RAW:
            start = struct.pack(self.order + "Q", next(words))
            rest = take(struct.unpack_from(self.order + "I", start)[0] // 8)
            sample.raw = start[4:] + struct.pack(f"{self.order}{len(rest)}Q", *rest)
        if fields & BRANCHES:
            branches = len(take(3 * next(words))) // 3
            if self.number(self.attrs[event], 72) & CALL_STACK:
                sample.totals["frames"] += 1 + branches
            else:
                sample.totals["branches"] = branches
        if fields & WEIGHT and not fields & (REGISTERS | STACK):
            sample.totals["weight"] = next(words)
        return sample

    def samples(self) -> Iterator[Sample]:
        window = self.features.get("excerpt", {}).get("window", {"from_ns": 0, "until_ns": 2**64})
        last = Counter[tuple[int, int]]()
        for cpu in self.sampled_cpus():
            for kind, body in self.records(f"ring_buffers/cpu{cpu}/raw.trace"):
                if kind != SAMPLE or not int(window["from_ns"]) <= self.number(body, 24) < int(window["until_ns"]):
                    continue
                sample = self.decode(cpu, body)
                if not sample.counts:
                    yield sample
                thread = sample.tid if self.number(self.attrs[sample.event], 40) & INHERIT else 0
                for key, count in sample.counts.items():
                    gain = count - last[key, thread] if count >= last[key, thread] else count
                    last[key, thread] = count
                    if gain:
                        yield Sample(self.event_of[key], cpu, sample.tid, sample.time, gain)

    def lost(self) -> int:
        summary = json.loads(self.file("summary") or "{}")
        if summary.get("lost_exact"):
            return sum(int(cpu.get("lost", 0)) for cpu in summary["cpus"])
        files = (self.records(f"ring_buffers/cpu{cpu}/raw.trace") for cpu in self.sampled_cpus())
        return sum(self.number(body, 8) for records in files for kind, body in records if kind == LOST)

    def fields(self, sample: Sample) -> dict[str, int]:
        tracepoint = self.events[sample.event].get("tracepoint")
        layout = self.file(f"kernel/tracing/events/{tracepoint}/format").decode()
        return {
            name: int.from_bytes(sample.raw[int(offset) :][: int(size)], self.features["byte_order"])
            for name, offset, size in re.findall(r"(\w+);\s*offset:(\d+);\s*size:(\d+)", layout)
        }

    def threads(self) -> set[int]:
        """Those that the sideband names, which are the target's."""
        files = (self.records(f"ring_buffers/cpu{cpu}/sideband.trace") for cpu in self.sampled_cpus())
        return {
            struct.unpack_from(self.order + "i", body, 4 if kind == COMM else 8)[0]
            for records in files
            for kind, body in records
            if kind in (COMM, FORK)
        }


def intervals(recording: Recording, hits: list[Sample]) -> Iterator[tuple[str, int]]:
    """The source and length of each, where nothing was lost and no call ends in a jump."""
    begun: dict[tuple[object, ...], int] = {}
    threads = recording.threads()
    for hit in sorted(hits, key=lambda hit: hit.time):
        name, source = (recording.events[hit.event][key] for key in ("name", "source_of"))
        fields = recording.fields(hit)
        key = source, hit.tid, *(fields.get(part) for part in ("id", "lock_addr", "sp", "return_address"))
        if name == "sched:sched_switch":
            if fields["prev_pid"] in threads:
                begun[source, fields["prev_pid"]] = hit.time
            key = source, fields["next_pid"]
        elif name.endswith((":sys_enter", ":contention_begin", ":entry")):
            begun[key] = begun.get(key, hit.time) if fields.get("flags", 0) & MUTEX else hit.time
        ends = name.endswith((":sched_switch", ":sys_exit", ":contention_end")) or fields.get("step") in (1, 2)
        if ends and key in begun:
            yield source, hit.time - begun.pop(key)


def recordings(path: Path) -> list[Path]:
    marker = path / "features"
    if marker.is_file() and json.loads(marker.read_bytes()).get("requires") == ["segments"]:
        return [inner for inner in path.iterdir() if SEGMENT.fullmatch(inner.name)]
    return [path]


def main() -> None:
    samples, periods = Counter[tuple[str, int]](), Counter[tuple[str, int]]()
    totals = Counter({"lost": 0})
    lengths: dict[str, list[int]] = {}
    for recording in map(Recording, recordings(Path(sys.argv[1]))):
        totals["lost"] += recording.lost()
        hits = []
        for sample in recording.samples():
            event = recording.events[sample.event]
            if "source_of" in event:
                hits.append(sample)
                continue
            samples[event["name"], sample.cpu] += 1
            periods[event["name"], sample.cpu] += sample.period
            totals.update(sample.totals)
        for source, length in intervals(recording, hits):
            lengths.setdefault(source, []).append(length)
    rows = sorted([*key, samples[key], periods[key]] for key in samples)
    paired = {source: [len(each), sum(each)] for source, each in lengths.items()}
    print(json.dumps({"rows": rows, **totals, "intervals": paired}))


if __name__ == "__main__":
    main()
