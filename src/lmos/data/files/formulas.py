"""Text that a spreadsheet would run as a formula when it opens a CSV file.

A leading apostrophe keeps such text from running. The writer adds it and the reader takes it off.
"""

import pandas as pd

from lmos.data.files.cells import matches

_FORMULA = r"(?s)'*[\t\r\n ]*[=+\-@].+"
_NUMBER = r"[+-]\d*\.?\d+(e[+-]?\d+)?"


def guarded(text: pd.Series) -> pd.Series:
    return text.mask(matches(text, _FORMULA) & ~matches(text, _NUMBER), "'" + text)


def unguarded(text: pd.Series) -> pd.Series:
    found = matches(text, f"'(?:{_FORMULA})")
    return text.mask(found, text.str[1:]) if found.any() else text
