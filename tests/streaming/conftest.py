import pytest

from thalweg.streaming import buckets, sample
from thalweg.tables import chunks


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch, tmp_path):
    """A few thousand rows then make many chunks and buckets, and far outnumber the sample."""
    monkeypatch.setattr(chunks, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 4000)
    monkeypatch.setattr(buckets, "BUCKET_BYTES", 30_000)
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 1000)
    monkeypatch.chdir(tmp_path)
