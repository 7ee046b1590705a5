"""Files as people save them, to typed tables and back."""

from lmos.data.files.atomic import replacing
from lmos.data.files.reader import read
from lmos.data.files.writer import write

__all__ = ["read", "replacing", "write"]
