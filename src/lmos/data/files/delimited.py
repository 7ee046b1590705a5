"""CSV, TSV and logger text to a grid of cells."""

import itertools
import logging
import re
from dataclasses import dataclass

import charset_normalizer
import clevercsv
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from lmos.data.files.cells import matches
from lmos.data.files.limits import check_shape
from lmos.data.files.options import option
from lmos.errors import InputError

log = logging.getLogger("lmos")

SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 20_000


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'
    escape: str | None = None


def decoded(content: bytes, encoding: str | None) -> str:
    """The text of a file, with `\\n` for every kind of line end."""
    if encoding is None:
        match = charset_normalizer.from_bytes(content).best()
        if match is None:
            raise InputError(
                "It is not text, Excel, Parquet or COMTRADE. If it is text, name its encoding, as in "
                f"{option('encoding', 'cp1252')}."
            )
        text = str(match)
    else:
        try:
            text = content.decode(encoding)
        except (LookupError, ValueError) as error:
            raise InputError(f"It cannot be read with {option('encoding', encoding)}: {error}.") from error
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def dialect_of(text: str, separator: str | None) -> Dialect:
    """How the cells are separated and quoted, judged by the first lines that are neither blank nor comments."""
    lines = (line[0] for line in re.finditer(r"(?m)^[^#\n].*", text) if line[0].strip())
    head = [re.sub(" +", " ", line).strip(" ") for line in itertools.islice(lines, _SAMPLE_LINES)]
    ends = itertools.accumulate(map(len, head))
    head = [line for row, (line, end) in enumerate(zip(head, ends, strict=True)) if row < 5 or end < _SAMPLE_CHARACTERS]
    sample = "\n".join(line[:_SAMPLE_CHARACTERS] for line in head).replace("\0", "")
    found = clevercsv.Detector().detect(sample, delimiters=[separator] if separator else SEPARATORS)
    if found is None:
        if separator:
            return Dialect(separator)
        raise InputError(f"Its separator is unclear. Name it, as in {option('separator', ';')}.")
    return Dialect(
        separator or found.delimiter or "\x1f",  # a single column: split at nothing
        "'" if found.quotechar == "'" else '"',
        "\\" if found.escapechar == "\\" else None,
    )


def text_grid(text: str, dialect: Dialect) -> pd.DataFrame:
    """Every cell as text, indexed by row number. A cell is missing where its row is too short to have it."""
    if dialect.separator == " ":
        text = re.sub(r"(?m)^ | $|(?<=^#) ", "", re.sub(r"[ \t]{2,}|\t", " ", text))
        text = re.sub(r" (?=[(\[])", "\N{NO-BREAK SPACE}", text)  # "time (s)" is one name
    if dialect.quote in text:
        # A quote counts only at the very start of a cell.
        text = re.sub(rf"(?<={re.escape(dialect.separator)}) +(?={dialect.quote}[^{dialect.quote}])", "", text)
    lines = text.count("\n") + (not text.endswith("\n"))
    head = text[: 10 * _SAMPLE_CHARACTERS].split("\n")
    width = 1 + max(line.count(dialect.separator) for line in head)
    grid = _split(text.encode(errors="replace"), dialect, lines, width)
    grid.index += 1
    if len(grid) < lines:
        _refuse_open_quote(grid, dialect)
    lengths = grid.tail(20).count(axis=1).to_numpy()
    if not text.endswith("\n") and len(grid) > 3 and 1 < lengths[-1] < lengths[:-1].min():
        log.warning("Left out row %d, the last, which was cut off before its end.", len(grid))
        return grid.iloc[:-1]
    return grid


def _split(content: bytes, dialect: Dialect, lines: int, width: int) -> pd.DataFrame:
    check_shape(lines, width)
    longer: list[int] = []

    def note_longer(row: pyarrow.csv.InvalidRow) -> str:
        longer.append(row.actual_columns)
        return "skip"

    names = list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.py_buffer(content + b"\n" if not content.endswith(b"\n") else content),
        pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char=dialect.quote,
            escape_char=dialect.escape or False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=note_longer,
            pad_short_rows=True,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    if longer:
        return _split(content, dialect, lines, max(longer))
    return table.to_pandas().set_axis(range(width), axis=1)


def _refuse_open_quote(grid: pd.DataFrame, dialect: Dialect) -> None:
    """A quote that is never closed would swallow the rows below it without a trace."""
    separators = max(int(grid.count(axis=1).median()) - 1, 1)
    whole_row = rf"(?s).*\n([^\n]*{re.escape(dialect.separator)}){{{min(separators, 20)}}}.*"
    for _, column in grid.items():
        if (swallowing := matches(column, whole_row)).any():
            raise InputError(
                f"A quote ({dialect.quote}) opens in row {grid.index[swallowing][0]} and runs on over the rows "
                "below. Close or remove it."
            )
