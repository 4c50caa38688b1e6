"""From the records of each earlier model format to those of the next."""

from typing import Any


def migrate(version: int, kind: str, settings: dict[str, Any]) -> dict[str, Any]:
    return settings
