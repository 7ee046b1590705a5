"""The arguments and options that commands have in common."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import lmos

if TYPE_CHECKING:
    import pandas as pd

Model = Annotated[Path, Argument(help="A file written by `lmos fit`.")]
Files = Annotated[list[str], Argument(help="A table, several with one series each, or - for standard input.")]
Output = Annotated[
    str | None, Option("--output", "-o", help="A .csv, .parquet or .xlsx file. Without it, CSV on standard output.")
]
Future = Annotated[str | None, Option(metavar="FILE", help="A table of coming inputs. Its last row holds.")]
Folds = Annotated[
    int | None, Option(metavar="N", min=2, max=100, help="Cross-validate with this many more fits, by series or time.")
]
Mark = Annotated[bool, Option("--mark", help="Add a column CHANNEL-filled that marks the filled cells.")]
Jobs = Annotated[int | None, Option(metavar="N", min=1, help="Fits at a time. By default, one a core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]


def valued(metavar: str, help: str) -> Any:
    """An option that takes a value."""
    return Option(metavar=metavar, help=help)


def split(items: str | None) -> list[str] | None:
    """A list with commas. An item that holds a comma goes in double quotes."""
    return None if items is None else [item.strip() for item in next(csv.reader([items], skipinitialspace=True))]


def items(lists: list[str] | None) -> list[str] | None:
    """Each item once, from an option that takes lists and may be repeated."""
    return list(dict.fromkeys(item for each in lists for item in split(each) or ())) if lists else None


@dataclass(frozen=True)
class Reading:
    """How to read a file, where it leaves room for doubt."""

    sheet: Annotated[str | None, valued("NAME", "The sheet of a workbook.")] = None
    encoding: Annotated[str | None, valued("NAME", "The encoding of text, such as cp1252.")] = None
    separator: Annotated[str | None, valued("CHAR", "The character between cells, or `tab`.")] = None
    header: Annotated[int | None, valued("ROW", "The row with the column names, from 1; 0 if there is none.")] = None
    decimal: Annotated[str | None, valued("MARK", "The decimal mark: a point or a comma.")] = None
    date_order: Annotated[str | None, valued("ORDER", "dmy, mdy or ymd, for dates like 03/04/2025.")] = None
    timezone: Annotated[str | None, valued("ZONE", "The zone of local times, such as Europe/Berlin.")] = None
    text: Annotated[str | None, valued("A,B", "Columns to keep as text, whatever they look like.")] = None
    missing_words: Annotated[str | None, valued("WORDS", "More words that stand for a missing reading.")] = None
    tag: Annotated[str | None, valued("COLUMN", "In a tag/value log, what names the channel.")] = None
    value: Annotated[str | None, valued("COLUMN", "In a tag/value log, the reading.")] = None
    pivot: Annotated[bool, Option(help="Give each tag of a tag/value log its own column.")] = True

    def read(self, files: str | list[str]) -> "pd.DataFrame":
        options: dict[str, Any] = vars(self) | {"text": split(self.text), "missing_words": split(self.missing_words)}
        return lmos.read(files[0] if isinstance(files, list) and len(files) == 1 else files, **options)

    def read_beside(self, file: str | None) -> "pd.DataFrame | None":
        """A table of times or inputs. It shares the data's conventions, but not its layout."""
        conventions = Reading(decimal=self.decimal, date_order=self.date_order, timezone=self.timezone)
        return None if file is None else conventions.read(file)


@dataclass(frozen=True)
class Intervals:
    level: Annotated[list[float] | None, valued("PERCENT", "Add an interval, such as 90. May be repeated.")] = None
    noise: Annotated[bool, Option(help="Intervals for a new reading, or for the underlying curve.")] = True


@dataclass(frozen=True)
class Columns:
    """What the columns mean."""

    time: Annotated[str | None, valued("COLUMN", "The times.")] = None
    series: Annotated[str | None, valued("COLUMN", "What tells series apart, or `none`.")] = None
    channels: Annotated[str | None, valued("A,B", "The measured columns.")] = None
    inputs: Annotated[str | None, valued("A,B", "Columns that drive the system. Each value holds.")] = None
    impulses: Annotated[str | None, valued("A,B", "Inputs that act once, at their row.")] = None
    origin: Annotated[str | None, valued("COLUMN", "Each series' zero, for a shared clock.")] = None
    time_unit: Annotated[str | None, valued("UNIT", "The unit of numeric times: ns, us, ms, s, min, h or D.")] = None
    missing: Annotated[str | None, valued("CODES", "Numbers that mean missing, such as -200, or `none`.")] = None
    quality: Annotated[str | None, valued("COLUMN", "Quality flags for all channels, or CHANNEL=COLUMN,...")] = None
    good: Annotated[str | None, valued("FLAGS", "The quality flags that accept a reading.")] = None
    angles: Annotated[str | None, valued("A,B=360", "Channels that wrap, with their full turn if you like.")] = None
    positive: Annotated[str | None, valued("A,B", "Channels that stay above zero.")] = None

    def settings(self) -> dict[str, Any]:
        """As `LatentMoS` takes them."""
        lists = ("channels", "inputs", "impulses", "missing", "good", "positive")
        settings = vars(self) | {name: split(getattr(self, name)) for name in lists}
        if self.series == "none":
            settings["series"] = False
        if self.missing == "none":
            settings["missing"] = []
        if self.quality and "=" in self.quality:
            settings["quality"] = pairs(self.quality)
        if self.angles:
            settings["angles"] = pairs(self.angles)
        return settings


def pairs(items: str) -> dict[str, str | None]:
    return {name: value or None for name, _, value in (item.partition("=") for item in split(items) or ())}
