import pytest

from lmos.data.files import read


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes under a name, and return the path."""

    def save(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def parsed(saved):
    """Read text or bytes as a file, and return its columns as lists. Dates come as text, and gaps as None."""

    def parse(content, name="log.csv", **options):
        table = read(saved(content, name), **options)
        table = table.astype({name: "str" for name, column in table.items() if column.dtype.kind == "M"})
        return table.astype(object).where(table.notna(), None).to_dict("list")

    return parse
