"""What a user can say about a file that leaves doubt."""

import zoneinfo
from collections.abc import Sequence
from dataclasses import dataclass

from lmos.errors import InputError

DATE_ORDERS = ("dmy", "mdy", "ymd")
DECIMAL_MARKS = (".", ",")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `read`, which describes them."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    timezone: str | None = None
    text: Sequence[str] = ()
    missing_words: Sequence[str] = ()
    tag: str | None = None
    value: str | None = None
    pivot: bool = True

    def __post_init__(self) -> None:
        for keyword in ("text", "missing_words"):
            given = getattr(self, keyword)
            object.__setattr__(self, keyword, (given,) if isinstance(given, str) else tuple(given or ()))
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")

        if self.separator is not None and not _separates(self.separator):
            raise _refusal("separator", self.separator, "one ASCII character or 'tab'")
        if self.header is not None and (not isinstance(self.header, int) or self.header < 0):
            raise _refusal("header", self.header, "a row number from 1, or 0 for no header")
        if self.decimal not in (None, *DECIMAL_MARKS):
            raise _refusal("decimal", self.decimal, "'.' or ','")
        if self.date_order not in (None, *DATE_ORDERS):
            raise _refusal("date_order", self.date_order, "'dmy', 'mdy' or 'ymd'")
        if self.timezone is not None:
            try:
                zoneinfo.ZoneInfo(self.timezone)
            except (KeyError, ValueError, OSError) as error:
                raise _refusal("timezone", self.timezone, "a name such as 'Europe/Berlin' or 'UTC'") from error


def option(keyword: str, example: object) -> str:
    """An option as it is typed in Python and on the command line, for messages."""
    flag = "--" + keyword.replace("_", "-")
    argument = str(example[0] if isinstance(example, list) else example)
    plain = argument.replace("/", "").replace("_", "").replace("-", "").isalnum()
    return f"{keyword}={example!r} ({flag} {argument if plain else repr(argument)})"


def _separates(separator: str) -> bool:
    return len(separator) == 1 and separator.isascii() and separator not in '\0\r\n"'


def _refusal(keyword: str, given: object, expected: str) -> InputError:
    return InputError(f"Expected {expected}, but got {option(keyword, given)}.")
