"""Parquet data that is split by one column, so that each part can be read and written on its own."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from lmos.data.files.columns import typed
from lmos.data.files.formats import from_arrow
from lmos.errors import InputError


@dataclass(frozen=True)
class Part:
    """The rows in which the column `by` holds `key`. It is small, and goes to other processes."""

    by: str
    key: Any
    root: Path
    files: list[str]
    folders: pa.Schema
    """The columns that the folders' names hold."""

    @property
    def name(self) -> str:
        """As Hive names a folder."""
        return f"{quote(self.by, safe='')}={quote(str(self.key), safe='')}"

    def read(self) -> pd.DataFrame:
        """Without the column `by`."""
        with _reading(self.root):
            # A dataset would take its first file's columns for all.
            schemas = [each.physical_schema for each in ds.dataset(self.files).get_fragments()]
            stored = pa.unify_schemas(schemas, promote_options="permissive")
            # Some writers keep a folder's column in the files too, and with a type of its own.
            folders = pa.schema(each for each in self.folders if each.name not in stored.names)
            schema, hive = pa.unify_schemas([stored, folders]), ds.partitioning(folders, flavor="hive")
            rows = ds.dataset(self.files, schema, partitioning=hive, partition_base_dir=str(self.root))
            own = None if self.by in self.folders.names else ds.field(self.by) == self.key
            table = rows.to_table(filter=own).drop_columns(self.by)
        return typed(from_arrow(table))


def parts(source: str | os.PathLike[str], by: str) -> list[Part]:
    """Of a Parquet file, or of a folder of them. `by` is a column in the files, or names folders such as site=12."""
    root = Path(source).expanduser().resolve()
    with _reading(root):
        found = ds.dataset(root)
        places = {file: Path(file).relative_to(root) for file in found.files}
        names = (
            unquote(each.partition("=")[0]) for place in places.values() for each in place.parts[:-1] if "=" in each
        )
        # As text, so that 007 and 7 stay two meters.
        folders = pa.schema(dict.fromkeys(names, pa.string()))
        if by not in (columns := list(dict.fromkeys(found.schema.names + folders.names))):
            raise InputError(f"{source} has no column {by!r} to split by. Its columns are {columns}.")
        files, hive = defaultdict(list), ds.partitioning(folders, flavor="hive")
        for fragment in found.get_fragments():
            if by in folders.names:
                keys = [ds.get_partition_keys(hive.parse(places[fragment.path].as_posix())).get(by)]
            else:
                keys = fragment.to_table(columns=[by])[by].unique().to_pylist()
            for key in keys:
                files[key].append(fragment.path)
    if None in files:
        raise InputError(f"Some rows of {source} have no {by!r}, so they belong to no part. Fill that column.")
    return [Part(by, key, root, files[key], folders) for key in sorted(files)]


@contextmanager
def _reading(root: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"Cannot read {root}: there is no such file or folder.") from error
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {root} as Parquet: {error}") from error
