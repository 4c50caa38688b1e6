"""A network's layers as a table, in text and in HTML."""

from thalweg._base.markup import Html, notebook_output, number, table, tag
from thalweg._engine.architecture import Architecture
from thalweg._training.parameters import layer_rows

_HEADER = ("layer", "inputs", "units", "activation", "parameters")


class Summary(str):
    """Text that a notebook shows as a table."""

    _html: str

    @classmethod
    def of(cls, architecture: Architecture, link: str, settings: str) -> "Summary":
        summary = cls(f"{layers_text(architecture, link)}\n{settings}")
        summary._html = str(notebook_output(layers_table(architecture, link), tag("p", settings)))
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def layers_text(architecture: Architecture, link: str) -> str:
    rows = [_HEADER, *_cells(architecture, link)]
    return "\n".join("{:<10} {:>8} {:>8}  {:<11} {:>11}".format(*row) for row in rows)


def layers_table(architecture: Architecture, link: str) -> Html:
    return table(_HEADER, _cells(architecture, link), [1, 2, 4])


def _cells(architecture: Architecture, link: str) -> list[list[str]]:
    rows: list[tuple[str | int, ...]] = [
        *layer_rows(architecture, link),
        ("total", "", "", "", architecture.parameter_count),
    ]
    return [[cell if isinstance(cell, str) else number(int(cell)) for cell in row] for row in rows]
