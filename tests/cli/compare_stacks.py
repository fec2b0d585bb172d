"""compare_stacks.py FILE: dotperf and perf unwind a perf.data; prints in how many percent of
the samples every frame that perf finds is ours too, and how many stacks each brings to _start."""

import subprocess
import sys


def stacks(tool: str) -> list[list[tuple[int, str]]]:
    command = [tool, "script", "-i", sys.argv[1], "--no-inline", "-F", "tid,ip,sym"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    samples = [block.strip("\n").split("\n")[1:] for block in text.split("\n\n") if block.strip()]
    return [[(int(line.split()[0], 16), line.split()[1]) for line in lines] for lines in samples]


def agree(ours: list[tuple[int, str]], theirs: list[tuple[int, str]]) -> bool:
    """perf prints a return address less one, and may end a stack in an address of all ones."""
    real = [address for address, _ in theirs if address < 2**63]
    return len(ours) >= len(real) and all(0 <= mine - other <= 1 for (mine, _), other in zip(ours, real))


def main() -> None:
    ours, theirs = stacks("dotperf"), stacks("perf")
    assert len(ours) == len(theirs) > 100, (len(ours), len(theirs))
    whole = [sum(any(name == "_start" for _, name in stack) for stack in each) for each in (ours, theirs)]
    print(100 * sum(map(agree, ours, theirs)) // len(ours), *whole)


if __name__ == "__main__":
    main()
