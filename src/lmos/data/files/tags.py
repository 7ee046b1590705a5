"""Tag/value logs, with one reading a row, to wide tables."""

import logging
from collections.abc import Hashable

import numpy as np
import pandas as pd

from lmos.data.files.cells import as_text, first
from lmos.data.files.limits import check_shape
from lmos.data.files.names import find, folded, tidied, unused, words
from lmos.data.files.options import Options, option
from lmos.errors import InputError

log = logging.getLogger("lmos")

# The most telling names come first.
_TAGS = (
    *("tag", "tagname", "tagid", "measname", "field", "variable", "parameter", "metric", "signal", "signalname"),
    *("channel", "channelname", "analyte", "assay", "measurement", "pointname", "point", "sensor", "name", "key"),
)
_VALUES = ("value", "val", "measval", "measvalf", "tagvalue", "reading", "result", "wert", "messwert")
_ABOUT_TAG = {"unit", "units", "uom", "einheit", "description", "desc", "type", "tag", "sensor", "device", "source"}


def widened(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Give each tag of a tag/value log a column. Any other table is returned as it is.

    Readings share a row when all their other cells agree, so a series or quality column keeps its meaning, and a tag
    read twice at one time gives two rows.
    """
    pair = _tag_and_value(table, options)
    if pair is None:
        return table
    tags, values = as_text(table[pair[0]]), table[pair[1]]
    if (untagged := tags.isna() & as_text(values).notna()).any():
        raise InputError(f"{first(values, untagged)} has no tag in column {pair[0]!r}. Fill it in.")
    rest = table.drop(columns=list(pair))
    codes, names = tags.map({tag: tidied(tag) for tag in tags.dropna().unique()}).factorize()
    if about := [name for name in rest if _describes_tag(rest[name], codes)]:
        log.info("Left out %s, which only describe the tags.", ", ".join(map(repr, about)))
        rest = rest.drop(columns=about)

    if rest.columns.empty:
        raise InputError(f"The tag/value log has no time column beside {pair[0]!r} and {pair[1]!r}.")
    keys = [column.factorize()[0] for _, column in rest.items()]
    repeat = tags.groupby([*keys, codes]).cumcount().to_numpy()
    rows = tags.groupby([*keys, repeat], sort=False).ngroup().to_numpy()
    starts = np.unique(rows, return_index=True)[1]
    check_shape(len(starts), len(names) + rest.shape[1])

    wide = dict(rest.iloc[starts].items())
    index = table.index[starts]
    for code, members in pd.Series(codes).groupby(codes).indices.items():
        if code >= 0:
            readings = values.iloc[members].set_axis(rows[members])
            wide[unused(names[code], wide)] = readings.reindex(range(len(starts))).set_axis(index)
    log.info("Read a tag/value log: made a column of %r for each tag in %r.", pair[1], pair[0])
    return pd.DataFrame(wide)


def _tag_and_value(table: pd.DataFrame, options: Options) -> tuple[Hashable, Hashable] | None:
    if not options.pivot:
        return None
    by_word = {"".join(words(name)): name for name in table}
    tag = find(options.tag, table) if options.tag else next((by_word[w] for w in _TAGS if w in by_word), None)
    value = find(options.value, table) if options.value else next((by_word[w] for w in _VALUES if w in by_word), None)
    if options.tag or options.value:
        if tag is None or value is None or tag == value:
            raise InputError(
                f"A tag/value log needs two columns: name both, as in {option('tag', 'name')} and "
                f"{option('value', 'reading')}."
            )
        return tag, value
    if tag is None or value is None:
        return None
    # A column of numbers under a name like "signal" is a channel of a wide table.
    named = folded(tag).startswith("tag") or as_text(table[tag]).dropna().head(100).str.fullmatch(r"[^\d<>.+-].*").any()
    return (tag, value) if named else None


def _describes_tag(column: pd.Series, tags: np.ndarray) -> bool:
    """Whether a column, such as a unit, follows from the tag. It would only keep the tags' readings apart."""
    if _ABOUT_TAG.isdisjoint(words(column.name)):
        return False
    cells = pd.Series(column.factorize()[0])
    by_tag = cells.groupby(tags)
    return bool(cells.nunique() > 1 and by_tag.nunique().max() == 1)
