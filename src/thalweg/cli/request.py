"""The options of `thalweg train`: its own, and one for each of the estimators' settings."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from thalweg._settings import ClassWeight, Settings, declarations, flag_of
from thalweg.cli.arguments import DataFile, Json, Labels, Targets, Weight, option, parse_numbers, parse_pairs
from thalweg.cli.reading import Decimal, Header, Sheet

if TYPE_CHECKING:
    from thalweg.tables import ReadOptions

_TYPE_OF_FORM = {"count": int, "whole": int, "positive": float, "amount": float, "share": float}
_ITEM_OF_FORM: dict[str, Any] = {"counts": int, "shares": float}
_DEFAULTS = {"random_state": 0}  # The same command gives the same model.


@dataclass(frozen=True)
class Request:
    """Train a model on a table or on images, and save it.

    Only DATA and --target (or --labels) are needed. The rest is chosen from the data.
    """

    data: DataFile
    target: Targets = None
    labels: Labels = None
    out: Annotated[str | None, option("file", "The model file. Default: a new one named after DATA.")] = None
    report: Annotated[str | None, option("file.html", "Also write a page of plots and scores.")] = None
    json: Json = False

    header: Header = None
    sheet: Sheet = None
    decimal: Decimal = None

    task: Annotated[
        Literal["classes", "values"] | None, option("classes|values", "Overrule the guess about the target.")
    ] = None
    kind: Annotated[
        list[str] | None,
        option("column=kind", "Read a column as a number, category, date or text. Repeatable."),
    ] = None
    drop: Annotated[list[str] | None, option("column", "Leave a column out. Repeatable.")] = None
    weight: Weight = None
    class_weight: Annotated[
        list[str] | None, option("class=weight", "How much a class counts (repeatable), or `balanced`.")
    ] = None
    validation: Annotated[str | None, option("file", "Rows to score on, in place of folds.")] = None
    validation_labels: Annotated[str | None, option("file", "As --labels, for --validation.")] = None

    increasing: Annotated[
        list[str] | None, option("column", "The prediction never falls as this column rises. Repeatable.")
    ] = None
    decreasing: Annotated[
        list[str] | None, option("column", "The prediction never rises as this column rises. Repeatable.")
    ] = None
    earlier: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="<model>",
            show_default=False,
            help="Go on from this model, with DATA as new rows.",
        ),
    ] = None
    compact: Annotated[
        bool, typer.Option("--compact", help="Save one small network, taught by the ensemble.")
    ] = False

    stream: Annotated[
        bool | None,
        typer.Option(help="Read DATA a part at a time. Default: if it may not fit.", show_default=False),
    ] = None
    scheduler: Annotated[str | None, option("address", "Train on the workers of this Dask scheduler.")] = None
    checkpoint_every: Annotated[float, option("seconds", "Time between checkpoints. Default: 30.")] = 30.0
    resume: Annotated[bool, typer.Option("--resume", help="Go on from a stopped run's checkpoint.")] = False

    @property
    def reading(self) -> "ReadOptions":
        from thalweg.tables import ReadOptions  # Polars would slow `--help`.

        return ReadOptions(self.header, self.sheet, self.decimal)


def signature() -> inspect.Signature:
    """What Typer reads the options from."""
    parameters = list(inspect.signature(Request).parameters.values())
    for name, declaration in declarations().items():
        if declaration.metavar:
            default = _DEFAULTS.get(name, getattr(Settings, name))
            meaning = declaration.meaning + (f" Default: {default}." if default is not None else "")
            typed = typer.Option(
                flag_of(name), metavar=f"<{declaration.metavar}>", help=meaning, show_default=False
            )
            annotation: Any = Annotated[_TYPE_OF_FORM.get(declaration.form, str) | None, typed]
            parameters.append(
                inspect.Parameter(
                    name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
                )
            )
    return inspect.Signature(parameters)


def parse(options: Mapping[str, Any]) -> tuple[Request, Settings]:
    """From the values that Typer found for `signature`."""
    declared = {name: each for name, each in declarations().items() if each.metavar}
    request = Request(**{name: value for name, value in options.items() if name not in declared})
    chosen = {name: options[name] for name in declared}
    for name, declaration in declared.items():
        if declaration.form in _ITEM_OF_FORM and chosen[name] is not None:
            item = _ITEM_OF_FORM[declaration.form]
            chosen[name] = tuple(parse_numbers(flag_of(name), chosen[name], item, declaration.metavar))
    kinds = parse_pairs("--kind", request.kind or [], str, "zip=category")
    kinds |= dict.fromkeys(request.drop or [], "ignore")
    return request, Settings(
        column_kinds=kinds or None,
        monotonic_cst=_constraints(request),
        class_weight=_class_weight(request.class_weight),
        **chosen,
    )


def _constraints(request: Request) -> dict[str, int] | None:
    rising, falling = request.increasing or [], request.decreasing or []
    if both := [name for name in rising if name in falling]:
        raise ValueError(f"Column {both[0]!r} cannot be both increasing and decreasing.")
    return dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1) or None


def _class_weight(texts: list[str] | None) -> ClassWeight:
    if texts == ["balanced"]:
        return "balanced"
    return parse_pairs("--class-weight", texts or [], float, "yes=5, or is the word balanced") or None
