"""Other people's programs, as the distribution builds them: without frame pointers."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measure import Command, output_of
from workloads import ROOT

CPUS = len(os.sched_getaffinity(0))
NOBODY: Command = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
QUERY = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 600000)
select i, hex(randomblob(8)) as word from n;
create index by_word on t(word);
select count(*) from t a join t b on a.word = b.word group by substr(a.word, 1, 2);
"""
# The server listens only on a socket in its own folder.
PGBENCH = """
cd "$1" && PATH=$0:$PATH
pg_ctl -s -w -D data -l log -o "-k $1 -c listen_addresses= -c fsync=off" start
pgbench -h "$1" $2 postgres
pg_ctl -s -w -D data stop
"""


def build() -> Command:
    """dotperf's own recorder, from nothing."""
    built = Path("built").resolve()
    return ["make", "-s", "-B", f"-j{CPUS}", "-C", ROOT, "CC=gcc", f"BUILD={built}", built / "dotperf-record"]


@contextmanager
def programs() -> Iterator[dict[str, Command]]:
    """Each runs for a few seconds. What is not installed is left out."""
    compiler = output_of(["gcc", "-print-prog-name=cc1"]).strip()
    found: dict[str, Command] = {
        "gcc": build(),
        "xz -T": ["sh", "-c", f"xz -T{CPUS} -2 <$0 >/dev/null", compiler],
        "sqlite3": ["sqlite3", ":memory:", QUERY],
    }
    if shutil.which("rustc"):
        found["rustc -O"] = ["rustc", "--edition=2021", "-O", "-o", "words", ROOT / "tools/benchmark/words.rs"]
        found["what rustc built"] = ["./words"]
    with tempfile.TemporaryDirectory() as folder:
        for server in sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1:]:
            os.chown(folder, 65534, 65534)
            pgbench: Command = [*NOBODY, "sh", "-ec", PGBENCH, server, folder]
            output_of([*NOBODY, server / "initdb", "-N", "-D", f"{folder}/data"])
            output_of([*pgbench, "-i -s 4"])
            found["PostgreSQL"] = [*pgbench, "-c 4 -T 3"]
        yield found
