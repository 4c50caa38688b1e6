import pytest

from thalweg.tables.read import read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file and read it back as a table."""

    def save_and_read(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path)

    return save_and_read


@pytest.fixture
def column(read):
    """A file whose column `a` holds these cells, from line 2 on."""
    return lambda cells: read("a\tother\n" + "".join(f"{cell}\tx\n" for cell in cells)).without(["other"])
