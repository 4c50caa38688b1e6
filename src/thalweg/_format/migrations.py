"""From the records of each earlier model format to those of the next."""

from collections.abc import Callable
from typing import Any

Record = dict[str, Any]


def _from_format_1(kind: str, old: Record) -> Record:
    if kind != "model":
        return old
    if "images" in old:
        inputs = {"images": old["images"]}
    else:
        names = ("medians", "spreads", "flagged", "curved", "breaks", "places", "level_counts")
        inputs = {"schema": old["schema"], "features": {name: f"features.{name}" for name in names}}
    members = zip(old["networks"], old["weights"], old["histories"], strict=True)
    networks = [
        {"state": {"prefix": f"network.{number}.", **state}, "weight": weight, "history": history}
        for number, (state, weight, history) in enumerate(members)
    ]
    notes = old["notes"]
    return {
        "inputs": inputs,
        "committee": {"networks": networks, "offset": old["offset"]},
        # The command line kept no settings.
        "settings": notes.get("parameters", {"loss": old["task"]["loss"]}),
        "target_names": notes.get("targets", []),
        "weight_name": notes.get("weight"),
        **{name: old[name] for name in ("task", "held_out_scores", "baseline_scores")},
    }


_STEPS: dict[int, Callable[[str, Record], Record]] = {1: _from_format_1}


def migrate(version: int, kind: str, record: Record) -> Record:
    """The record of a file of that format `version`, as the present format has it."""
    for earlier, step in _STEPS.items():
        if version <= earlier:
            record = step(kind, record)
    return record
