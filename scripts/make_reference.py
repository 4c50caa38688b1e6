"""Write docs/reference.md from the docstrings of every public name: `python scripts/make_reference.py`."""

import functools
import importlib
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from numpydoc.docscrape import NumpyDocString, Parameter

import thalweg

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
INTRODUCTION = """# API reference

Every public name, as `help()` shows it. The tests run the examples. `python scripts/make_reference.py` writes
this page from the docstrings, so edit those."""

# The other members of these classes and their subclasses are how the package itself uses them.
_ONLY_PUBLIC = {
    thalweg.losses.Loss: ("value", "value_and_gradient", "predict", "unlink", "to_json"),
    thalweg.tables.Table: ("title", "find", "column", "take", "only", "without", "locate", "to_polars"),
    thalweg.tables.Column: ("description",),
}
_LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns")
_LONGEST_LINE = 100


class Entry(NamedTuple):
    path: str
    """The name as users write it, such as `thalweg.FNN.fit`."""
    value: Any
    is_member: bool = False


def public_modules() -> list[ModuleType]:
    """The package, and those of its modules that it offers as attributes."""
    names = [found.name for found in pkgutil.iter_modules(thalweg.__path__)]
    offered = {*thalweg.__all__, *thalweg._NEED_EXTRAS}
    return [thalweg, *(importlib.import_module(f"thalweg.{name}") for name in names if name in offered)]


def entries(module: ModuleType) -> Iterator[Entry]:
    """Each public name of a module, with a class's members after it."""
    for name in getattr(module, "__all__", ()):
        path, value = f"{module.__name__}.{name}", getattr(module, name)
        if not inspect.ismodule(value):
            yield Entry(path, value)
        if inspect.isclass(value):
            yield from (Entry(f"{path}.{name}", member, True) for name, member in _members(value).items())


def _members(kind: type) -> dict[str, Any]:
    """The methods and properties that this package gives a class, in the order of their source."""
    for base, names in _ONLY_PUBLIC.items():
        if issubclass(kind, base):
            return {name: getattr(kind, name) for name in names if kind is base}
    members = {}
    for name in (name for base in reversed(kind.__mro__) for name in vars(base) if not name.startswith("_")):
        member = getattr(kind, name, None)
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        if inspect.isroutine(function) and (getattr(function, "__module__", "") or "").startswith("thalweg"):
            members[name] = member
    return members


def is_property(value: Any) -> bool:
    return isinstance(value, property | functools.cached_property)


def signature(value: Any) -> inspect.Signature | None:
    """None for what is not called, or is an exception that takes what Python's own do."""
    try:
        return inspect.signature(value)
    except (TypeError, ValueError):
        return None


def _call(entry: Entry) -> list[str]:
    """How it is called, without the types, which the list of parameters gives in words."""
    if (found := signature(entry.value)) is None:
        return []
    bare = [each.replace(annotation=each.empty) for name, each in found.parameters.items() if name != "self"]
    call = f"{entry.path.rpartition('.')[2]}{inspect.Signature(bare)}"
    return ["```py\n" + textwrap.fill(call, _LONGEST_LINE, subsequent_indent="    ") + "\n```"]


def _prose(lines: list[str]) -> str:
    """Escape what Markdown would take for markup, outside code."""
    pieces = re.split(r"(`+[^`]*`+)", "\n".join(lines).strip())
    pieces[::2] = [re.sub(r"([*<])", r"\\\1", piece) for piece in pieces[::2]]
    return "".join(pieces)


def _item(item: Parameter) -> str:
    name, kind = item.name and f"`{item.name}`", _prose([item.type])
    head = f"{name} ({kind})" if name and kind else name or kind
    description = textwrap.indent(_prose(item.desc), "  ").lstrip()
    return f"- {head}: {description}" if description else f"- {head}"


def _examples(lines: list[str]) -> Iterator[str]:
    for paragraph in filter(None, "\n".join(lines).strip().split("\n\n")):
        words, prompt, code = paragraph.partition(">>>")
        yield _prose([words])
        if prompt:
            yield f"```pycon\n{prompt}{code}\n```"


def _sections(value: Any) -> Iterator[str]:
    parsed = NumpyDocString(inspect.getdoc(value) or "")
    yield _prose(parsed["Summary"])
    yield _prose(parsed["Extended Summary"])
    for section in _LISTS:
        if parsed[section]:
            yield f"**{section}**\n\n" + "\n".join(map(_item, parsed[section]))
    for section in ("Warnings", "Notes", "References"):
        if parsed[section]:
            yield f"**{section}**\n\n{_prose(parsed[section])}"
    if parsed["See Also"]:
        related = [Parameter(name, "", words) for names, words in parsed["See Also"] for name, _ in names]
        yield "**See also**\n\n" + "\n".join(map(_item, related))
    yield from _examples(parsed["Examples"])


def _describe(entry: Entry) -> Iterator[str]:
    if entry.is_member:
        yield f"#### `{'.'.join(entry.path.split('.')[-2:])}`"
    else:
        yield f"### `{entry.path}`"
    if isinstance(entry.value, Mapping):
        yield f"A mapping with the keys {', '.join(f'`{key}`' for key in entry.value)}."
    else:
        yield from _call(entry)
        yield from _sections(entry.value)


def _link(text: str, heading: str) -> str:
    return f"[`{text}`](#{heading.replace('.', '').lower()})"


def page() -> str:
    contents, blocks = ["| Module | Names |", "|---|---|"], []
    for module in public_modules():
        listed, name = list(entries(module)), module.__name__
        links = [_link(each.path.rpartition(".")[2], each.path) for each in listed if not each.is_member]
        contents.append(f"| {_link(name, name)} | {', '.join(links)} |")
        blocks += [f"## `{name}`", *_sections(module)]
        blocks += [block for entry in listed for block in _describe(entry)]
    return "\n\n".join(filter(None, [INTRODUCTION, "\n".join(contents), *blocks])) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
