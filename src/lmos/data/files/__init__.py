"""Files as people save them, to typed tables and back.

A file passes through `content` (bytes), `delimited` or `workbook` (a grid of cells), `layout` (a table of text) and
`columns` (times, numbers and labels). Tables made in Python join at the last step, `typed`.
"""

from lmos.data.files.atomic import make_folder, replacing
from lmos.data.files.columns import typed
from lmos.data.files.dates import to_dates
from lmos.data.files.numbers import to_numbers
from lmos.data.files.options import Options
from lmos.data.files.reader import read
from lmos.data.files.writer import output_format, write

__all__ = ["Options", "make_folder", "output_format", "read", "replacing", "to_dates", "to_numbers", "typed", "write"]
