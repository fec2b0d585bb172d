"""seeds.py BUILD DIRECTORY: writes each fuzz target's first inputs, from the project's own files."""

import gzip
import io
import json
import struct
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

DATA = Path(__file__).resolve().parents[1] / "data"
KEPT = DATA / "format1/recording"
COMMANDS = 12  # those of fuzz_path() that suit any input, but for the last
LIBRARY = 27
KINDS = {  # in the order of fuzz_kept(), each with the commands that are for it
    "branch-calls": [0, 6],
    "branches": [6, 8, 19, 23, 24],
    "calls": [1, 12, LIBRARY],
    "groups": [6, 8, 20],
    "jitdump": [0, 9],
    "locks": [12, 17],
    "memory": [6, 21, 22, 25],
    "sched": [5, 6, 12, 13, 14, 15, 18, 26, LIBRARY],
    "syscalls": [1, 12, 16, 23],
    "unwound": [1, 3, 7],
}
KALLSYMS = (
    b"ffffffff81000000 T _stext\nffffffff81000040 t local\r\nffffffff81001000 T _etext\nffffffffc0000000 t f\t[m]\n"
)


def run(*command: object) -> bytes:
    return subprocess.run([str(word) for word in command], check=True, capture_output=True).stdout


def records() -> Iterator[bytes]:
    for kind, folder in enumerate([KEPT / "ring_buffers/cpu1", DATA / "aarch64/recording/ring_buffers/cpu0"]):
        sideband = (folder / "sideband.trace").read_bytes()
        yield struct.pack("<BIH", kind, 0, len(sideband)) + sideband + (folder / "raw.trace").read_bytes()[:4000]
    wait = struct.pack("<IHHQQiiQQQQ", 9, 1, 64, 1, 4096, 7, 7, 10, 1, 1, 4096)
    for misc, time in (1 << 13, 11), (0, 500):
        wait += struct.pack("<IHHiiQQ", 14, misc, 32, 7, 7, time, 0)
    for kind in 2, 3:
        yield struct.pack("<BIH", kind, 0x120, 0) + wait


def folder() -> Iterator[bytes]:
    files = sorted(path for path in (DATA / "format1/folder").rglob("*") if path.is_file())
    for name in "features", "summary", "counts", "raw.index", "sideband.trace":
        number, path = [(number, path) for number, path in enumerate(files) if path.name == name][:2][-1]
        yield bytes([number]) + path.read_bytes()


def metadata() -> Iterator[bytes]:
    files = {str(path.relative_to(KEPT)): path.read_bytes()[:4000] for path in KEPT.rglob("*") if path.is_file()}
    with tarfile.open(DATA / "format1/archive.tar") as archive:
        for member in archive:
            name = member.name.partition("/")[2]
            if (contents := archive.extractfile(member)) and name not in files:
                files[name] = contents.read()
    files["hotplug"] = json.dumps({"cpu": 2, "online": True, "time_ns": 5, "covered": True, "sampled": True}).encode()
    files["objects/missed"] = b'{"path": "/lib/gone.so", "build_id": "ab", "reason": "gone"}\n'
    files["kernel/modules"] = b"m 4096 0 - Live 0xffffffffc0000000\n"
    files["kernel/kallsyms"] = KALLSYMS
    return (b"\0" + name.encode() + b"\n" + contents for name, contents in sorted(files.items()))


def kinds() -> Iterator[bytes]:
    for number, (kind, commands) in enumerate(KINDS.items(), 2):
        root = DATA / "kinds" / kind
        files = [*root.rglob("raw.trace"), *root.rglob("*.dump")]
        others = [root / "evlist", *root.rglob("sideband.trace"), *root.rglob("format")]
        for nth, path in enumerate(files + others):
            for command in commands if path in files else [commands[nth % len(commands)]]:
                if contents := path.read_bytes():
                    yield bytes([command, number]) + f"{path.relative_to(root)}\n".encode() + contents


def library() -> Iterator[bytes]:
    opening = "", "comms=kinds\ncpu=0-1\ntime=10%-90%", "focus=hot|nap\nhide=start\nno-inline", "event=wall", "since=1h"
    reading = (
        "",
        "sort=pid,symbol,time\ntime-quantum=1ms\nchildren",
        "side-records",
        "string-views",
        "call-graph=caller",
    )
    for number in range(2 + len(KINDS)):
        for nth, options in enumerate(opening):
            yield bytes([number, nth % 2 * number]) + f"{options}\0{reading[(number + nth) % len(reading)]}".encode()


def perf_data(build: Path, scratch: Path) -> Iterator[bytes]:
    for source in KEPT, DATA / "aarch64/recording":
        export = build / "dotperf", "export", "--format=perf", "--time=0%-5%", "-i", source, "-o"
        yield run(*export, "-")
        run(*export, scratch / "file.data")
        yield (scratch / "file.data").read_bytes()
    small = "--perf-data", "-g", "--cpus=2", "--processes=2", "--samples=20", "--lose=1"
    run(build / "dotperf-generate", "-o", scratch / "made.data", *small)
    yield (scratch / "made.data").read_bytes()
    run("rm", "-r", *scratch.glob("*.data*"))


def archives() -> Iterator[bytes]:
    yield (DATA / "format1/archive.tar").read_bytes()
    yield (DATA / "format1/stream").read_bytes()
    by_hand = io.BytesIO()
    with tarfile.open(fileobj=by_hand, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        archive.add(KEPT, "a/.perf")
    yield by_hand.getvalue()
    yield gzip.compress(by_hand.getvalue())


def jit() -> Iterator[bytes]:
    yield b"1000 20 first\n0x1010 0x40 _ZN1a1bEv\r\n\n"
    load = struct.pack("<QiiQQQQ", 5, 7, 7, 4096, 4096, 16, 1) + b"name\0"
    move = struct.pack("<QiiQQQQQ", 9, 7, 7, 4100, 4096, 4100, 16, 1)
    bodies = (struct.pack("<II", kind, 8 + len(body)) + body for kind, body in enumerate([load, move]))
    yield struct.pack("<IIIIIIQQ", 0x4A695444, 1, 40, 62, 0, 7, 0, 0) + b"".join(bodies)
    yield next((DATA / "kinds/jitdump/jit").iterdir()).read_bytes()


def go_table(magic: int) -> bytes:
    """One function of 32 bytes, with a call inlined into its second half."""
    is_old = magic == 0xFFFFFFF0
    names, files, paths = b"outer\0inner\0", bytes(4), b"a.go\0"
    values = bytes([0, 2, 32, 0, 20, 16, 2, 16, 0, 0, 16, 2, 16, 0])
    call = struct.pack("<12xII" if is_old else "<4xII4x", 6, 1)
    offsets = [72]
    for part in names, files, paths, values, call:
        offsets.append(offsets[-1] + len(part))
    function = struct.pack("<9I", 0, 0, 0, 0, 0, 1, 4, 3, 0) + bytes(3 if is_old else 7) + bytes([4])
    function += struct.pack("<7I", 0, 0, 9, 0, 0, 0, offsets[4])
    header = struct.pack("<IxxBB8Q", magic, 1, 8, 1, 1, 0, *offsets[:4], offsets[5])
    return header + names + files + paths + values + call + struct.pack("<3I", 0, 12, 32) + function


def fields() -> Iterator[bytes]:
    declarations = "int a", "char b[4]", "__data_loc u16[] c", "__rel_loc char[] d", "long e[1]"
    lines = (f"\tfield:{text};\toffset:{2 + 4 * n};\tsize:4;\tsigned:1;\n" for n, text in enumerate(declarations))
    text = f"name: n\nID: 1\nformat:\n{''.join(lines)}".encode()
    for is_big, order in enumerate("<>"):
        yield bytes([is_big, 8]) + text + struct.pack(order + "xHi4sIIi", 1, -1, b"ab", 4 << 16 | 2, 2 << 16, 7)


def main() -> None:
    build, out = map(Path, sys.argv[1:])
    out.mkdir(parents=True, exist_ok=True)
    with_commands = {
        "records": records(),
        "metadata": metadata(),
        "folder": folder(),
        "perf_data": perf_data(build, out),
        "archive": archives(),
        "folded": (path.read_bytes() for path in sorted(DATA.glob("folded/*.folded")) for _ in range(2)),
    }
    seeds = {
        name: [
            bytes([command]) + seed
            for n, seed in enumerate(inputs)
            for command in (*range(n % 2, COMMANDS, 2), LIBRARY)
        ]
        for name, inputs in with_commands.items()
    }
    events = (
        "cycles:ppu,{cs,r1a8}:k",
        "cpu/event=0x1c0,umask=2,name=x/u",
        "mem:0x10/8:w",
        "10%/2",
        "1.5,2",
        "0-3,7",
        "+cpu",
    )
    seeds["events"] = [text.encode() for text in events]
    seeds["kinds"] = list(kinds())
    seeds["library"] = list(library())
    seeds["kallsyms"] = [KALLSYMS, KALLSYMS + b"\n"]
    seeds["fields"] = list(fields())
    seeds["go_table"] = [go_table(magic) for magic in (0xFFFFFFF0, 0xFFFFFFF1)]
    seeds["jit"] = list(jit())
    stack = b"".join(struct.pack("<Q", 4096 + 16 * n) for n in range(64))
    seeds["unwinder"] = [
        bytes([flags, 0, 0x77, 8, 0, 7, 7, 1, 16, 16, 0, 0, 0x78, 6, 0, 2]) + stack for flags in (0, 1, 0xF4)
    ]
    for name, inputs in seeds.items():
        (out / name).mkdir(exist_ok=True)
        for number, seed in enumerate(inputs):
            (out / name / f"seed{number}").write_bytes(seed)


if __name__ == "__main__":
    main()
