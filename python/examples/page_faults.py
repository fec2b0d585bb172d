"""A benchmark that asserts on a count, which a busy machine does not disturb as it would a time."""

import mmap

import dotperf

PAGES = 1000


def faults_of_touching(memory: mmap.mmap) -> int:
    with dotperf.count(["page-faults"]) as counts:
        for page in range(PAGES):
            memory[page * mmap.PAGESIZE] = 1
    return counts["page-faults"]


with mmap.mmap(-1, PAGES * mmap.PAGESIZE) as memory:
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    fresh, reused = faults_of_touching(memory), faults_of_touching(memory)

print(f"{fresh} faults in a fresh buffer, and {reused} in one that is used again")
assert PAGES <= fresh < PAGES + 50
assert reused < 50
