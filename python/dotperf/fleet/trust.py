"""How far an answer can be trusted, by what was kept of each of its inputs."""

from __future__ import annotations

from typing import NamedTuple

from .selection import Row, Selection
from .terminal import counted, say


class Doubt(NamedTuple):
    code: str
    message: str


class Trust:
    def __init__(self, selection: Selection, side: str = "") -> None:
        inputs, self.prefix = selection.inputs, side and f"{side}: "
        self.totals: Row = {
            "inputs": len(inputs),
            "hosts": len({each["host"] for each in inputs}),
            **{column: sum(each[column] for each in inputs) for column in ("samples", "lost", "unnamed")},
            "lost_exact": all(each["lost_exact"] for each in inputs),
            "incomplete": sum(not each["complete"] for each in inputs),
            "duration_ns": sum(each["end_ns"] - each["start_ns"] for each in inputs if each["start_ns"]),
        }
        by_code: dict[str, dict[int, str]] = {}
        for each in inputs:
            for code, message in zip(each["warning_codes"], each["warnings"]):
                by_code.setdefault(code, {}).setdefault(each["load_id"], f"{each['name']}: {message}")
        self.doubts = [
            Doubt(code, self.prefix + f"{len(of)} inputs, such as " * (len(of) > 1) + next(iter(of.values())))
            for code, of in by_code.items()
        ]
        if selection.catalog.untimed:
            left_out = counted(selection.catalog.untimed, "input")
            self.doubts.append(Doubt("inputs-left-out", f"{self.prefix}left out, for want of wall times: {left_out}"))

    def summary(self) -> str:
        totals = self.totals
        lost = 100 * totals["lost"] / max(1, totals["lost"] + totals["samples"])
        unnamed = 100 * totals["unnamed"] / max(1, totals["samples"])
        return (
            f"{self.prefix}from {counted(totals['inputs'], 'input')} of {counted(totals['hosts'], 'host')}, with "
            f"{counted(totals['samples'], 'sample')} in all: {'at least ' * (not totals['lost_exact'])}{lost:.1f}% "
            f"lost, {unnamed:.1f}% unnamed" + f"; {totals['incomplete']} incomplete" * bool(totals["incomplete"])
        )

    def tell(self, with_doubts: bool = True) -> None:
        say(self.summary())
        for doubt in self.doubts if with_doubts else ():
            say(f"warning: {doubt.message}")
