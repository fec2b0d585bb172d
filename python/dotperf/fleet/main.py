"""The command line. Each subcommand is a row of COMMANDS, and its module is imported only when it is run."""

from __future__ import annotations

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import NamedTuple

from .. import Error, UsageError, __version__
from .terminal import say


class Command(NamedTuple):
    """The module has add_arguments(parser), and run(arguments), which returns the exit status.

    The arguments also have `command`, `store`, `engine` and `master`.
    """

    module: str
    summary: str


COMMANDS = {
    "add": Command("add", "name the stacks of recordings, and add them to a store"),
    "report": Command("views", "show where the samples fell"),
    "fold": Command("views", "print folded stacks"),
    "flame": Command("views", "draw a flame graph"),
    "diff": Command("views", "show what differs between two selections"),
    "sql": Command("query", "run a query on the store's tables"),
}
PACKAGES = {
    "pyarrow": "fleet",
    "duckdb": "fleet",
    "pyspark": "spark",
    "py4j": "spark",
}  # and the extra that brings each


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="dotperf-fleet", description="Keeps the profiles of many hosts as Parquet tables, and answers from them."
    )
    parser.add_argument("--version", action="version", version=f"dotperf-fleet {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        own = commands.add_parser(name, help=command.summary, description=command.summary)
        if name not in words[:1]:
            continue
        own.add_argument("store", metavar="STORE", help="a folder, or s3://BUCKET/PREFIX")
        module = importlib.import_module(f"{__package__}.{command.module}")
        module.add_arguments(own)
        own.add_argument("--engine", choices=["duckdb", "spark"], default="duckdb", help="default: duckdb")
        own.add_argument("--master", metavar="URL", help="Spark's cluster (default: this machine)")
        own.set_defaults(run=module.run, command=name)
        return own.parse_intermixed_args(words[1:])
    return parser.parse_args(words)


def main(words: Sequence[str] | None = None) -> int:
    try:
        arguments = parse(sys.argv[1:] if words is None else words)
        if arguments.master and arguments.engine != "spark":
            raise UsageError("--master names a Spark cluster; add --engine spark")
        status = int(arguments.run(arguments))
        sys.stdout.flush()
        return status
    except ModuleNotFoundError as error:
        if error.name not in PACKAGES:
            raise
        say(f"the package {error.name} is missing; install dotperf[{PACKAGES[error.name]}], which brings it")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush complains
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (Error, OSError) as error:
        say(str(error))
        return 2 if isinstance(error, UsageError) else 1
    return 1
