"""synthesize_folder.py DIR SEGMENT...: writes the folder of a rotating recorder, by SPEC.md.

A SEGMENT is NUMBER:RUN[:BOOT]. Segment N holds the Nth minute after 2026-01-01T23:57:00Z. In each second it has one
sample on each of two CPUs, of the process 7. That executes `programN` as the minute begins, in a record that the
segment carries over. After a reboot, the same address is another function. The samples of CPU 0 are in the cgroup
/host, and those of CPU 1 in /podN.
"""

import json
import sys
from datetime import datetime, timezone
from pathlib import Path

from synthesize import IN_KERNEL, KERNEL, SECOND, Recording

EPOCH, MINUTE = 1767311820 * SECOND, 60 * SECOND


def update(path: Path, **keys: object) -> None:
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


def write_segment(root: Path, number: int, run: int, boot: int = 0) -> None:
    out, wall = Recording(2, False), EPOCH + number * MINUTE
    start = (1000 - boot * 999 + number) * MINUTE
    out.names[0] = f"boot{boot}"
    out.execute(0, start - 1, 7, f"program{number}")
    carried = len(out.sideband[0][0])
    out.execute(0, start + MINUTE - 1, 7, f"program{number + 1}")
    for second in range(60):
        for cpu in 0, 1:
            time = start + second * SECOND + cpu * SECOND // 2
            body = out.pack("QQiiQQQ", 1, KERNEL + 0x100 * cpu, 7, 7, time, 1, 100 + cpu * number)
            out.raw[cpu].append(out.record(9, IN_KERNEL, body))
    out.sideband[1].append(out.side(19, start, out.pack("Q", 100 + number) + b"/pod%d\0" % number))
    stamp = datetime.fromtimestamp(wall // SECOND, timezone.utc).strftime("%Y%m%dT%H%M%S")
    segment = root / f"{number:08}-{stamp}.000000000Z-{run}"
    out.write(segment)
    snapshot = out.side(3, start - 2, out.pack("ii", 7, 7) + b"found\0", 7)
    snapshot += out.side(19, start - 2, out.pack("Q", 100) + b"/host\0")
    with_cgroups = out.attr().replace(out.pack("Q", 0x10107).hex(), out.pack("Q", 0x210107).hex())
    update(segment / "evlist", events=[{"name": "cpu-clock", "attr": with_cgroups}])
    (segment / "tasks.trace").write_bytes(snapshot)
    clock = {"name": "monotonic", "time_ns": str(start), "wall_ns": str(wall)}
    place = {"number": number, "run": run, "carried": [{"cpu": 0, "bytes": carried}]}
    update(segment / "features", clock=clock, segment=place, labels={"version": "1.4"})
    update(segment / "summary", start_ns=str(start), end_ns=str(start + MINUTE - 1), tasks_bytes=len(snapshot))
    kallsyms = {"name": "kernel/kallsyms", "size": (segment / "kernel/kallsyms").stat().st_size}
    update(segment / "summary", files=[kallsyms])


def main() -> None:
    root = Path(sys.argv[1])
    for segment in sys.argv[2:]:
        write_segment(root, *map(int, segment.split(":")))
    (root / "features").write_text(json.dumps({"format": "dotperf", "format_version": 1, "requires": ["segments"]}))
    (root / "counts").write_text(json.dumps({"dropped": 5, "dropped_unshipped": 2}))


if __name__ == "__main__":
    main()
