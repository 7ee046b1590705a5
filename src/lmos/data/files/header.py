"""Which of the rows above the data names the columns, and the names it gives."""

import logging
import re
from collections import Counter

import numpy as np
import pandas as pd

from lmos.data.files.formulas import unguarded
from lmos.data.files.names import names_time, tidied, unused

log = logging.getLogger("lmos")

_UNIT = re.compile(
    r"[(\[].*[)\]]|[-%1]|°.*|\S{1,4}/\S{1,5}|(?:yy|dd|mm|hh)[ymdhs/.:\- ]+"
    r"|[nuµμmckMG]?(?:s|m|g|l|L|M|V|A|W|Wh|VA|var|VAR|Hz|Pa|bar|Bar|N|Nm|J|K|C|F|mol|rad|Ohm)"
    r"|(?i:sec(?:ond)?s?|min(?:ute)?s?|h|hours|days|volts?|amps?|deg ?[cf]?|degrees|rpm|pp[mb]|psi|mph|pu|utc|units?)"
    r"|TS|RN|Avg|Smp|Max|Tot|Std"  # a Campbell logger's units and statistics
)


def pick_header(above: pd.DataFrame, value: np.ndarray, candidate: np.ndarray, used: np.ndarray) -> int | None:
    """The position of the candidate row that is most like a header; the lowest of equals, as titles come first.

    Args:
        above: the rows above the data.
        value: which of their cells are numbers or times.
        candidate: which of the rows may be the header.
        used: which columns the data fill.
    """
    cells = above.to_numpy()

    def likeness(position: int) -> tuple[bool | int, ...]:
        names = [name for name in cells[position, used] if name]
        return (
            len(names) >= used.sum() - 1 and 2 * len(names) > used.sum(),
            not value[position, used].any(),
            any(map(names_time, names)),
            2 * sum(bool(_UNIT.fullmatch(name)) for name in names) < len(names),
            len(set(names)),
            not cells[position, 0].startswith("#"),
            position,
        )

    # A title fills one cell. So does the header "<nothing>,power" above an index.
    filled = (cells[:, used] != "").sum(axis=1)
    wide = (filled > 1) | (used.sum() == 1) | ((filled == 1) & (cells[:, 0] == "") & used[0])
    return max(np.flatnonzero(candidate & wide).tolist(), key=likeness, default=None)


def column_names(above: pd.DataFrame, top: int) -> list[str]:
    """The distinct names in the row at `top`; empty where a column has none."""
    names = list(map(tidied, unguarded(above.iloc[top].astype("str"))))
    names[0] = re.sub(r"^(?:#+|//|%) ?(?=\w)", "", names[0])  # NumPy and others write the header as a comment
    for position in sorted(range(max(top - 2, 0), min(top + 3, len(above))), key=lambda row: abs(row - top))[1:]:
        names = _told_apart(names, list(map(tidied, above.iloc[position])), group_first=position < top)

    distinct: dict[str, None] = {}
    counts = Counter(names)
    for position, name in enumerate(names):
        if name in distinct:
            names[position] = unused(name, counts)
            counts[names[position]] += 1
            log.warning("Two columns are named %r; the later one is now %r.", name, names[position])
        elif name:
            distinct[name] = None
    return names


def _told_apart(names: list[str], other: list[str], *, group_first: bool) -> list[str]:
    """Qualify repeated names by another row of the header, if that helps. A merged cell fills only its first column."""
    counts = Counter(names)
    groups = pd.Series(other).mask(lambda row: row == "").ffill().fillna("") if group_first else other
    qualified = [
        " ".join((group, name) if group_first else (name, group)).strip() if name and counts[name] > 1 else name
        for name, group in zip(names, groups, strict=True)
    ]
    return qualified if len(set(qualified)) > len(counts) else names
