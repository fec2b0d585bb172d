"""--since and --until, as dotperf spells and means them. Times are seconds since 1970, and local time follows TZ."""

from __future__ import annotations

import argparse
import datetime
import re
import time
from typing import NamedTuple

from .. import UsageError

DAY = 86400
CLOCK = r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]?\d)(?P<fraction>\.\d*)?)?"
ZONE = r"(?P<zone>Z|UTC|(?P<sign>[+-])(?P<hours>[01]\d|2[0-3])(?::?(?P<minutes>[0-5]\d))?)"
DATED = rf"(?P<date>\d{{4}}-\d\d-\d\d)(?:[T ]{CLOCK} ?{ZONE}?)?"
AMOUNT = r"(\d+(?:\.\d*)?|\.\d+) ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?) ?"
UNITS = {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
FOREVER = 2**63 // 10**9


class WallTime(NamedTuple):
    seconds: int
    is_of_day: bool = False  # then they are on the face of a clock, since midnight


def moment_on(day: datetime.date, of_day: int) -> int:
    return int(time.mktime((day.year, day.month, day.day, of_day // 3600, of_day // 60 % 60, of_day % 60, 0, 0, -1)))


def moment_near(near: float, days: int, of_day: int) -> int:
    return moment_on(datetime.date.fromtimestamp(near) + datetime.timedelta(days), of_day)


def check_whole(match: re.Match[str]) -> None:
    if (match["fraction"] or "").strip(".0"):
        raise argparse.ArgumentTypeError("a store keeps times to the second; leave out the fraction")


def time_of_day(match: re.Match[str]) -> int:
    check_whole(match)
    seconds = int(match["hour"] or 0) * 3600 + int(match["minute"] or 0) * 60 + int(match["second"] or 0)
    if seconds > DAY:
        raise ValueError
    return seconds


def moment(text: str) -> int:
    if text == "now":
        return int(time.time())
    if text in ("today", "yesterday"):
        return moment_near(time.time(), -(text == "yesterday"), 0)
    if match := re.fullmatch(r"@(\d+)(?P<fraction>\.\d*)?", text):
        check_whole(match)
        return int(match[1])
    if re.fullmatch(f"-(?:{AMOUNT})+|(?:{AMOUNT})+ago", text):
        return int(max(0, time.time() - sum(float(n) * UNITS[unit[0]] for n, unit in re.findall(AMOUNT, text))))
    if not (match := re.fullmatch(DATED, text, re.IGNORECASE)):
        raise ValueError
    day = datetime.date.fromisoformat(match["date"])
    if not match["zone"]:
        return moment_on(day, time_of_day(match))
    east = (int(match["hours"] or 0) * 3600 + int(match["minutes"] or 0) * 60) * (-1 if match["sign"] == "-" else 1)
    return (day - datetime.date(1970, 1, 1)).days * DAY + time_of_day(match) - east


def parse(text: str) -> WallTime:
    try:
        match = re.fullmatch(CLOCK, text.strip())
        return WallTime(time_of_day(match), True) if match else WallTime(min(max(moment(text.strip()), 0), FOREVER))
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a wall time; write 03:10, 03:10:20, '2026-12-29 03:10', 2026-12-29T03:10:00Z, "
            "@SECONDS since 1970, or -5m"
        ) from None


def last_before(limit: float, of_day: int) -> int:
    same_day = moment_near(limit, 0, of_day)
    return same_day if same_day < limit else moment_near(limit, -1, of_day)


def first_after(limit: float, of_day: int) -> int:
    same_day = moment_near(limit, 0, of_day)
    return same_day if same_day > limit else moment_near(limit, 1, of_day)


def nearest(held: tuple[float, float], of_day: int) -> int:
    """The last time that the clock showed this during `held`, or else the nearest."""
    before = last_before(held[1], of_day)
    after = first_after(before, of_day)
    return before if held[0] - before <= after - held[1] else after


def resolve(since: WallTime | None, until: WallTime | None, held: tuple[float, float]) -> tuple[int, int]:
    """The first second, and the one after the last. What the store holds decides the day of a time of day."""
    begin, end = since.seconds if since else 0, until.seconds if until else FOREVER
    if since and since.is_of_day:
        begin = last_before(end, begin) if until and not until.is_of_day else nearest(held, begin)
    if until and until.is_of_day:
        end = first_after(begin, end) if since else nearest(held, end)
    if since and until and since.is_of_day and until.is_of_day:
        # A long range may reach into the store from the day before, although it began far from it.
        latest = last_before(held[1], since.seconds)
        if first_after(latest, until.seconds) > held[0]:
            begin, end = latest, first_after(latest, until.seconds)
    if begin >= end:
        raise UsageError(f"--until is {spell(end)}, which is not after the start of the range, {spell(begin)}")
    return begin, end


def spell(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(seconds))
