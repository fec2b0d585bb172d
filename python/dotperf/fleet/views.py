"""dotperf-fleet report, fold, flame and diff. The engine adds up, and dotperf shows the sums."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

from .. import NotFoundError, UsageError
from .engine import open_engine
from .selection import Catalog, Selection, add_selection, as_stored, label_value
from .sql_text import Sql
from .sums import Key, Sums
from .trust import Doubt, Trust

ALL = "report fold flame diff"
USUAL_KEYS = {"report": "comm,dso,symbol", "fold": "comm", "flame": "comm", "diff": "dso,symbol"}
KEYS_OF_CODE, KEYS_OF_STACKS = ("dso", "symbol"), ("caller", "kernel_caller")
KEYS = {
    "host": Key("host", Sql("coalesce(nullif(host, ''), '[unknown]')"), True),
    "cgroup": Key("cgroup", Sql("nullif(cgroup, '')")),
    **{name: Key(name, Sql(name)) for name in ("process", "comm", "pid")},
}
MOST_NAME_BYTES = 40


class Option(NamedTuple):
    """One of dotperf's own, which is passed on."""

    flags: str
    value: str | None
    commands: str
    help: str
    needs_stacks: bool = False


OPTIONS = [
    Option("-e --event", "LIST", ALL, "only these events"),
    Option("-d --dsos", "LIST", ALL, "only samples in these objects", True),
    Option("-S --symbols", "LIST", ALL, "only samples in these functions", True),
    Option("--focus", "REGEX", ALL, "only samples with a matching function in their stack", True),
    Option("--ignore", "REGEX", ALL, "only samples without one", True),
    Option("--hide", "REGEX", ALL, "take matching functions out of stacks", True),
    Option("--show", "REGEX", ALL, "take all other functions out of stacks", True),
    Option("--no-inline", None, ALL, "leave inlined functions out of stacks", True),
    Option("--children", None, "report diff", "count callees into their callers"),
    Option("--no-children", None, "report diff", "do not"),
    Option("--percent-limit", "PERCENT", "report diff", "hide smaller rows"),
    Option("-q --quiet", None, "report diff", "leave out the header lines"),
    Option("--json", None, "report diff", "print JSON"),
    Option("--csv", None, "report", "print CSV"),
    Option("-n --show-nr-samples", None, "report", "add a column of sample counts"),
    Option("--show-total-period", None, "report", "add a column of event counts"),
    Option("-t --field-separator", "SEP", "report", "separate columns with this, unpadded"),
    Option("--stdio", None, "report", "print text (the default)"),
    Option("--tui", None, "report", "browse it in the terminal", True),
    Option("--weight", "WHAT", "report fold flame", "period (the default) or samples"),
    Option("--reverse", None, "fold flame", "turn the stacks round, to merge them from the leaf"),
    Option("--title", "TEXT", "flame", "the heading (default: the event)"),
    Option("--normalize", None, "flame diff", "compare shares, and not costs"),
    Option("--fail-above", "PERCENT", "diff", "exit with 1 if something grew by more than this, and than noise"),
    Option("--no-pager", None, "report fold diff", "do not page on a terminal"),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    command = parser.prog.split()[-1]
    if command in ("diff", "flame"):
        for side in "old", "new":
            parser.add_argument(
                f"--{side}", metavar="SQL", required=command == "diff", help=f"the {side} side of a comparison"
            )
    parser.set_defaults(old=None, new=None, call_graph=None, output=None)
    keys = f"host, cgroup, process, comm, pid, dso, symbol, caller or a label (default: {USUAL_KEYS[command]})"
    parser.add_argument("-s", "--sort", metavar="KEYS", help=keys)
    if command == "report":
        parser.add_argument("-g", "--call-graph", nargs="?", const="graph", metavar="FORM", help="show call trees")
    if command == "flame":
        parser.add_argument("-o", "--output", default="flame.svg", metavar="FILE", help="or - (default: flame.svg)")
    for option in OPTIONS:
        flags = option.flags.split()
        if command in option.commands.split() and option.value:
            parser.add_argument(*flags, dest=flags[-1], action="append", metavar=option.value, help=option.help)
        elif command in option.commands.split():
            parser.add_argument(*flags, dest=flags[-1], action="append_const", const=None, help=option.help)
    add_selection(parser)


class View:
    """What a command line asks of the engine, and of dotperf."""

    def __init__(self, arguments: argparse.Namespace, catalog: Catalog) -> None:
        self.arguments = arguments
        self.command: str = arguments.command
        self.given = {flag: values for flag, values in vars(arguments).items() if flag[0] == "-" and values}
        usual = USUAL_KEYS[self.command]
        self.keys: list[Key] = []
        self.order = [self.add_key(word, catalog) for word in self.words_of(arguments.sort or usual)]
        if self.command == "report" and sys.stdout.isatty() and KEYS["comm"] not in self.keys:
            self.keys.append(KEYS["comm"])  # for the summary at the top

    def words_of(self, text: str) -> Iterator[str]:
        if text.startswith("+"):
            yield from USUAL_KEYS[self.command].split(",")
        yield from (as_stored(word.strip()) for word in text.lstrip("+").split(",") if word.strip())

    def add_key(self, word: str, catalog: Catalog) -> str:
        """Gives it as dotperf spells it."""
        word = "symbol" if word == "sym" else word
        if word in KEYS_OF_CODE + KEYS_OF_STACKS:
            return word
        key, label = KEYS.get(word), word.removeprefix("label:")
        if not key and label not in catalog.label_keys:
            known = ", ".join([*KEYS, *KEYS_OF_CODE, *KEYS_OF_STACKS, *sorted(catalog.label_keys)])
            raise UsageError(f"unknown sort key '{word}'; a store has {known}")
        if not key:
            name = re.sub(r"\W", "_", label, flags=re.ASCII)[:MOST_NAME_BYTES]
            while name in KEYS or any(each.name == name and each.value.values != [label] for each in self.keys):
                name = f"_{name}"
            key = Key(name, label_value(label), True)
        if key not in self.keys:
            self.keys.append(key)
        return key.name if key.name in ("comm", "pid") else f"field:{key.name}"

    @property
    def has_children(self) -> bool:
        if self.command == "diff":
            return "--children" in self.given
        return "--no-children" not in self.given or "--json" in self.given or "--csv" in self.given

    @property
    def needs_stacks(self) -> bool:
        # The store has sums of children only for rows of one name in one object. A comparison joins such rows.
        has_other_children = self.has_children and (self.command == "diff" or not {*KEYS_OF_CODE} <= {*self.order})
        return (
            self.command in ("fold", "flame")
            or has_other_children
            or self.arguments.call_graph not in (None, "none")
            or any(key in KEYS_OF_STACKS for key in self.order)
            or any(option.needs_stacks and option.flags.split()[-1] in self.given for option in OPTIONS)
        )

    def sum(self, selection: Selection) -> Sums:
        sums = Sums(selection, self.keys)
        if self.needs_stacks or sums.is_sampled:
            sums.add_stacks()
        else:
            sums.add_functions(self.has_children or sys.stdout.isatty())
        return sums

    def options(self, has_stacks: bool) -> Iterator[str]:
        for flag, values in self.given.items():
            yield from (flag if value is None else f"{flag}={value}" for value in values)
        if self.arguments.sort:
            yield f"--sort={','.join(self.order)}"
        if self.command == "report" and ("--tui" not in self.given or self.arguments.call_graph):
            yield f"--call-graph={self.arguments.call_graph or 'none'}"
        if self.command == "report" and not has_stacks:
            yield "--no-children"
        if output := self.arguments.output:
            yield f"--output={output if output == '-' else os.path.abspath(output)}"


def find_dotperf() -> str:
    found = shutil.which("dotperf") or shutil.which("dotperf", path=os.path.dirname(sys.argv[0]))
    if not found:
        raise NotFoundError("this needs the command dotperf; install it, or add its folder to PATH")
    return os.path.abspath(found)


def judge_lengths(trusts: dict[str, Trust]) -> None:
    old, new = (trusts[side].totals["duration_ns"] / 1e9 for side in ("old", "new"))
    if abs(old - new) > 0.1 * max(old, new):
        message = f"the old side was recorded for {old:.1f} s in all, and the new for {new:.1f} s"
        trusts["new"].doubts.append(Doubt("unequal-sides", f"{message}; to compare shares, add --normalize"))


def print_json(text: bytes, trusts: dict[str, Trust]) -> None:
    answer = json.loads(text)
    answer["warnings"] += [doubt._asdict() for trust in trusts.values() for doubt in trust.doubts]
    answer.update({f"{side}_inputs".lstrip("_"): trust.totals for side, trust in trusts.items()})
    print(json.dumps(answer))


def run(arguments: argparse.Namespace) -> int:
    if (arguments.old is None) != (arguments.new is None):
        raise UsageError("a comparison needs both --old and --new")
    dotperf = find_dotperf()
    sides = {"": None} if arguments.old is None else {"old": arguments.old, "new": arguments.new}
    with open_engine(arguments.store, arguments.engine, arguments.master) as engine:
        catalog = Catalog(engine, arguments)
        selections = {side: Selection(catalog, arguments, condition) for side, condition in sides.items()}
        for side, selection in selections.items():
            selection.require_inputs(f"--{side}" if side else "the selection")
        view = View(arguments, catalog)
        sums = {side: view.sum(selection) for side, selection in selections.items()}
    trusts = {side: Trust(selection, side) for side, selection in selections.items()}
    if "old" in sides and "--normalize" not in view.given:
        judge_lengths(trusts)
    inputs = ["old", "new"] if view.command == "diff" else ["--diff=old", "-inew"] if "old" in sides else ["-istore"]
    command = [dotperf, view.command, *view.options(any(each.has_stacks for each in sums.values())), *inputs]
    with tempfile.TemporaryDirectory(prefix="dotperf-fleet-") as folder:
        for side, trust in trusts.items():
            # A picture travels without what was printed beside it. dotperf draws its warnings, and prints them.
            drawn = (
                [doubt.message.removeprefix(trust.prefix) for doubt in trust.doubts] if view.command == "flame" else []
            )
            trust.tell(with_doubts=not drawn)
            with open(f"{folder}/{side or 'store'}", "w") as file:
                file.writelines(sums[side].text(drawn))
        done = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, "XDG_CONFIG_HOME": folder},  # a user's defaults could ask for what was not summed
            stdout=subprocess.PIPE if "--json" in view.given else None,
        )
    if done.stdout:
        print_json(done.stdout, trusts)
    return done.returncode if done.returncode >= 0 else 128 - done.returncode
