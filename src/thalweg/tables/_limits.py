"""Sizes past which input is refused before it can use up time or memory."""

MOST_COLUMNS = 50_000
_ALWAYS_UNPACKED = 2**28
_MOST_EXPANSION = 200  # Real tables shrink about tenfold.


def check_columns(count: int, source: str) -> None:
    if count > MOST_COLUMNS:
        raise ValueError(f"{source} has {count:,} columns, and the limit is {MOST_COLUMNS:,}")


def check_unpacked(unpacked: int, packed: int, source: str) -> None:
    if unpacked > max(_ALWAYS_UNPACKED, _MOST_EXPANSION * packed):
        raise ValueError(
            f"{source} unpacks to over {_ALWAYS_UNPACKED >> 20} MB and over {_MOST_EXPANSION} times "
            "its size, which is the limit. If that is right, give it as an unpacked CSV file"
        )
