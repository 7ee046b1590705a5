"""Column names: comparing them, and what they tell about a column."""

import re
import unicodedata
from collections.abc import Container, Hashable, Iterable

from lmos.errors import InputError

TIME_WORDS = frozenset(
    {"t", "ts", "ds", "time", "timestamp", "date", "datetime", "day", "hour", "epoch", "elapsed", "utc"}
    | {"zeit", "uhrzeit", "zeitstempel", "datum", "tijd", "tid", "heure", "temps", "fecha", "hora", "ora"}
)
LABEL_WORDS = frozenset({"id", "series", "subject", "patient", "serial"})


def words(name: Hashable) -> list[str]:
    """The words of a name in lower case: `TagName`, `tag_name` and `Tag name` have the same."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold())


def names_time(name: Hashable) -> bool:
    return not TIME_WORDS.isdisjoint(words(name))


def names_label(name: Hashable) -> bool:
    return not LABEL_WORDS.isdisjoint(words(name)[-1:])


def tidied(name: str) -> str:
    """A name as one would type it: on one line, with plain spaces and composed accents."""
    return unicodedata.normalize("NFC", re.sub(r"\s+", lambda gap: gap[0] if set(gap[0]) == {" "} else " ", name))


def folded(name: Hashable) -> str:
    """A name without the letter case and spaces that differ from one export to the next."""
    return "".join(unicodedata.normalize("NFC", str(name)).casefold().split())


def find(wanted: str, among: Iterable[Hashable], kind: str = "column") -> Hashable:
    """The name that the user means by `wanted`."""
    names = list(among)
    found: list[Hashable] = [name for name in names if name == wanted]
    found = found or [name for name in names if folded(name) == folded(wanted)]
    if len(found) != 1:
        raise InputError(f"There is no {kind} {wanted!r}. The {kind}s are {', '.join(map(repr, names[:40]))}.")
    return found[0]


def unused(name: str, taken: Container[Hashable]) -> str:
    """`name`, numbered if it is taken."""
    candidate, count = name, 1
    while candidate in taken:
        count += 1
        candidate = f"{name} ({count})"
    return candidate
