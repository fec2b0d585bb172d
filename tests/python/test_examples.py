import re
import subprocess
import sys
from pathlib import Path

from support import EXAMPLES, ROOT, need_events, run, synthesize


def test_watch_threads() -> None:
    need_events()
    script = "import threading as t; input(); one = t.Thread(); one.start(); one.join(); print(one.native_id); input()"
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-uc", script], stdin=pipe, stdout=pipe, text=True) as target:
        command = [sys.executable, str(EXAMPLES / "watch_threads.py"), str(target.pid), "60"]
        with subprocess.Popen(command, stdout=pipe, text=True) as watcher:
            assert watcher.stdout and target.stdin and target.stdout
            assert watcher.stdout.readline() == f"watching {target.pid}\n"
            print(file=target.stdin, flush=True)
            thread = int(target.stdout.readline())
            assert watcher.stdout.readline() == f"{thread} started by {target.pid}\n"
            assert watcher.stdout.readline() == f"{thread} exited\n"
            target.communicate("\n")
            assert watcher.stdout.read() == f"{target.pid} exited\n"
    assert watcher.returncode == 0


def test_hottest_each_second(tmp_path: Path) -> None:
    output = run(sys.executable, EXAMPLES / "hottest_each_second.py", synthesize("grid", tmp_path / "perf"))
    assert output.split() == ["1", "40%", "'function3'", "3", "40%", "'function7'"]


def test_histogram(closes: Path) -> None:
    output = run(sys.executable, EXAMPLES / "histogram.py", closes, "syscalls:sys_enter_close", "fd")
    assert output.splitlines()[-1].split() == ["512", "-", "1023", "100", "#" * 40]


def test_sql(split: Path) -> None:
    rows = re.findall(r"│ (\w+) +│ (\w+) +│ +\d+ │", run(sys.executable, EXAMPLES / "sql.py", split))
    assert rows[0] == ("hot", "spin")


def test_page_faults() -> None:
    need_events()
    assert re.match(r"10\d\d faults", run(sys.executable, EXAMPLES / "page_faults.py"))


def test_the_manuals_code_runs(split: Path, tmp_path: Path) -> None:
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    (tmp_path / ".perf").symlink_to(split)
    script = "\n".join(["def work(): sum(range(10**6))", *blocks])
    assert "hot" in run(sys.executable, "-c", script, cwd=tmp_path)
