"""CSV, TSV and logger text to a grid of cells."""

import itertools
import re

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from lmos.data.files.cells import matches
from lmos.data.files.limits import check_shape
from lmos.data.files.options import option
from lmos.errors import InputError

SEPARATORS = ("\t", ";", ",", "|", " ")
# A table of numbers has too few letters to tell more code pages apart: "°C" in Windows-1252 is also valid Big5.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 20_000


def decoded(content: bytes, encoding: str | None) -> str:
    """The text of a file, with `\\n` for every kind of line end."""
    if encoding is None:
        match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS).best()
        if match is None:
            raise InputError(
                "It is not Excel, Parquet, COMTRADE, or text in Unicode or Windows-1252. If it is text, name its "
                f"encoding, as in {option('encoding', 'cp1251')} for Cyrillic or 'cp932' for Japanese."
            )
        text = str(match)
    else:
        try:
            text = content.decode(encoding)
        except (LookupError, ValueError) as error:
            raise InputError(f"It cannot be read with {option('encoding', encoding)}: {error}.") from error
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def separator_of(text: str) -> str:
    """The character between the cells, judged by the first lines that are neither blank nor comments."""
    import clevercsv  # slow to import

    lines = (line[0] for line in re.finditer(r"(?m)^[^#\n].*", text) if line[0].strip())
    head = [re.sub(" +", " ", line).strip(" ") for line in itertools.islice(lines, _SAMPLE_LINES)]
    ends = itertools.accumulate(map(len, head))
    head = [line for row, (line, end) in enumerate(zip(head, ends, strict=True)) if row < 5 or end < _SAMPLE_CHARACTERS]
    sample = "\n".join(line[:_SAMPLE_CHARACTERS] for line in head).replace("\0", "")
    dialect = clevercsv.Detector().detect(sample, delimiters=SEPARATORS)
    if dialect is None:
        raise InputError(f"Its separator is unclear. Name it, as in {option('separator', ';')}.")
    return dialect.delimiter or "\x1f"  # a single column: split at nothing


def text_grid(text: str, separator: str) -> pd.DataFrame:
    """Every cell as text, indexed by row number. A cell is missing where its row is too short to have it."""
    if separator == " ":
        text = re.sub(r"(?m)^ | $|(?<=^#) ", "", re.sub(r"[ \t]{2,}|\t", " ", text))
        text = re.sub(r" (?=[(\[])", "\N{NO-BREAK SPACE}", text)  # "time (s)" is one name
    if ' "' in text:
        text = re.sub(rf'{re.escape(separator)} +(?="[^"])', lambda _: separator, text)  # a quote must open its cell
    lines = text.count("\n") + (not text.endswith("\n"))
    head = text[: 10 * _SAMPLE_CHARACTERS].split("\n")
    width = 1 + max(line.count(separator) for line in head)
    grid = _split(text.encode(errors="replace"), separator, lines, width)
    grid.index += 1
    if len(grid) < lines:
        _refuse_open_quote(grid, separator)
    if not text.endswith("\n"):
        _refuse_cut_row(grid)
    return grid


def _split(content: bytes, separator: str, lines: int, width: int) -> pd.DataFrame:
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
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=note_longer,
            pad_short_rows=True,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    if longer:
        return _split(content, separator, lines, max(longer))
    return table.to_pandas().set_axis(range(width), axis=1)


def _refuse_open_quote(grid: pd.DataFrame, separator: str) -> None:
    """A quote that is never closed would swallow the rows below it without a trace."""
    separators = max(int(grid.count(axis=1).median()) - 1, 1)
    whole_row = rf"(?s).*\n([^\n]*{re.escape(separator)}){{{min(separators, 20)}}}.*"
    for _, column in grid.items():
        if (swallowing := matches(column, whole_row)).any():
            raise InputError(
                f"A quote opens in row {grid.index[swallowing][0]} and runs on over the rows below. Close or remove it."
            )


def _refuse_cut_row(grid: pd.DataFrame) -> None:
    """A logger that loses power stops in the middle of a number, and what is left still looks like one."""
    *lengths, last = grid.tail(20).count(axis=1)
    like_the_others = grid[0].tail(2).str[:1].str.isdigit().nunique() == 1
    if len(lengths) > 2 and 1 < last < min(lengths) and like_the_others:
        raise InputError(
            f"Row {len(grid)}, the last, stops after {last} of {min(lengths)} cells, as if the file was cut short. "
            "Delete that row, or put a line end after it if it is whole."
        )
