"""dotperf-fleet add."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .. import UsageError
from .._options import options
from .load import Outcome, load
from .recordings import recordings_in
from .store import Place, Store
from .terminal import counted, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a recording, archive, perf.data or rotating folder")
    parser.add_argument(
        "-j", "--jobs", type=int, metavar="N", help="inputs to read at once (default: one for each CPU)"
    )
    parser.add_argument(
        "--debug-dir", action="append", type=os.path.abspath, metavar="DIR", help="look for debug files here too"
    )


def outcomes(
    arguments: argparse.Namespace, store: Store, job: Callable[[Place], Outcome], sources: list[Place]
) -> Iterator[Outcome]:
    if arguments.engine == "spark" and sources:
        from .spark import Spark

        spark = Spark(store, arguments.master)
        with spark:
            yield from spark.map(job, sources)
        return
    # The library and pyarrow both let other threads run.
    pool = ThreadPoolExecutor(arguments.jobs or len(os.sched_getaffinity(0)))
    try:
        yield from pool.map(job, sources)
    finally:
        pool.shutdown(cancel_futures=True)


def run(arguments: argparse.Namespace) -> int:
    if arguments.jobs is not None and (arguments.jobs < 1 or arguments.engine == "spark"):
        raise UsageError("--jobs takes a number above 0, and is not for Spark, which has its own settings")
    sources = [Place(path) for name in arguments.inputs for path in recordings_in(name)]
    store = Store(arguments.store)
    store.check(create=True)
    threads = max(1, len(os.sched_getaffinity(0)) // max(1, len(sources)))
    job = partial(load, store, options(debug_dir=arguments.debug_dir, jobs=threads))
    added: dict[str, int] = {}
    skipped = 0
    for outcome in outcomes(arguments, store, job, sources):
        if outcome.failure is not None:
            say(f"skipped {outcome.name}: {outcome.failure}")
            skipped += 1
        elif outcome.is_new:
            added[outcome.input_id] = outcome.samples
        for warning in outcome.warnings:
            say(f"warning: {outcome.name}: {warning}")
    known = len(sources) - len(added) - skipped
    say(
        f"added {counted(len(added), 'input')} with {counted(sum(added.values()), 'sample')} to {store.name}"
        + f"; {known} already there" * bool(known)
        + f"; {skipped} skipped" * bool(skipped)
    )
    return 1 if skipped else 0
