"""The commands and their arguments. Each imports its work when called, which keeps `--help` quick."""

from typing import Annotated, Any

import typer

import thalweg
from thalweg.cli import request
from thalweg.cli.arguments import DataFile, Json, Labels, ModelFile, Threads, Weight, option
from thalweg.cli.reading import DateOrder, Decimal, Header, Sheet

app = typer.Typer(
    help="Train feed-forward networks on tables and images, judge them, and put them to use.",
    epilog="Start with: thalweg train data.csv --target COLUMN",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"thalweg {thalweg.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _train(**options: Any) -> None:
    from thalweg.cli.train import train

    train(*request.parse(options))


# Typer reads a function's signature, and this one is put together from the declared settings.
_SIGNATURE = request.signature()
vars(_train).update(__signature__=_SIGNATURE)
_train.__annotations__ = {name: parameter.annotation for name, parameter in _SIGNATURE.parameters.items()}
app.command("train", help=request.Request.__doc__)(_train)


@app.command("evaluate")
def _evaluate(
    model: ModelFile,
    data: DataFile,
    target: Annotated[list[str] | None, option("column", "The true answers. Default: as trained.")] = None,
    labels: Labels = None,
    weight: Weight = None,
    report: Annotated[
        str | None, option("file.html", "Write a report on these rows, which must fit in memory.")
    ] = None,
    header: Header = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    threads: Threads = None,
    json: Json = False,
) -> None:
    """Score a model on rows whose answers are known."""
    from thalweg.cli.evaluate import evaluate
    from thalweg.tables import ReadOptions

    reading = ReadOptions(header, sheet, decimal, date_order)
    evaluate(
        model,
        data,
        reading,
        targets=target,
        labels=labels,
        weight=weight,
        report=report,
        threads=threads,
        as_json=json,
    )


@app.command("predict")
def _predict(
    model: ModelFile,
    data: DataFile,
    out: Annotated[
        str | None, option("file", "A .csv, .tsv or .parquet file. Default: CSV on stdout.")
    ] = None,
    keep: Annotated[list[str] | None, option("column", "Copy an input column through. Repeatable.")] = None,
    drop: Annotated[
        list[str] | None, option("column", "Pass over a column, if the model reads them by position.")
    ] = None,
    threshold: Annotated[
        float | None, option("p", "Of two classes, predict the second from this probability up.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each column's contribution to each prediction.")
    ] = False,
    header: Header = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    threads: Threads = None,
) -> None:
    """Predict each row, in order."""
    from thalweg.cli.predict import predict
    from thalweg.tables import ReadOptions

    reading = ReadOptions(header, sheet, decimal, date_order)
    predict(
        model,
        data,
        reading,
        out=out,
        keep=keep or [],
        drop=drop or [],
        threshold=threshold,
        explain=explain,
        threads=threads,
    )


@app.command("inspect")
def _inspect(model: ModelFile, json: Json = False) -> None:
    """Show a model's target, columns, layers and scores."""
    from thalweg.cli.inspect import inspect

    inspect(model, as_json=json)


@app.command("export")
def _export(model: ModelFile, out: Annotated[str, option("file.onnx", "The file to write.")]) -> None:
    """Write a model as ONNX, with its column encoding."""
    from thalweg.cli.export import export

    export(model, out)
