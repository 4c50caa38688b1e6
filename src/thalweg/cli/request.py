"""The options of `thalweg train`."""

from dataclasses import dataclass
from typing import Annotated, Literal

import typer

from thalweg.cli.arguments import DataFile, Json, Labels, Targets, Threads, Weight, option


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

    task: Annotated[
        Literal["classes", "values"] | None, option("classes|values", "Overrule the guess about the target.")
    ] = None
    kind: Annotated[
        list[str] | None, option("column=kind", "Read a column as a number, category or date. Repeatable.")
    ] = None
    drop: Annotated[list[str] | None, option("column", "Leave a column out. Repeatable.")] = None
    weight: Weight = None
    class_weight: Annotated[
        list[str] | None, option("class=weight", "How much a class counts (repeatable), or `balanced`.")
    ] = None
    validation: Annotated[str | None, option("file", "Rows to score on, in place of random folds.")] = None
    validation_labels: Annotated[str | None, option("file", "As --labels, for --validation.")] = None

    loss: Annotated[
        str | None,
        option(
            "name",
            "mse, half_sum_squares, mae, huber, poisson, quantile, cross_entropy or binary_cross_entropy.",
        ),
    ] = None
    quantiles: Annotated[str | None, option("0.1,0.5,0.9", "Predict these quantiles of the target.")] = None
    hidden: Annotated[str | None, option("256,128", "The units in each hidden layer.")] = None
    activation: Annotated[str | None, option("name", "Such as relu, gelu or tanh.")] = None
    members: Annotated[int | None, option("n", "Networks in the ensemble.")] = None
    epochs: Annotated[int | None, option("n", "Passes of each network over the rows.")] = None
    batch_size: Annotated[int | None, option("n", "Rows in a step.")] = None
    learning_rate: Annotated[
        float | None, option("rate", "The peak rate, which each layer divides by the root of its inputs.")
    ] = None
    dropout: Annotated[float | None, option("share", "The share of units left out of a step.")] = None
    label_smoothing: Annotated[float | None, option("share", "The share spread over all classes.")] = None
    weight_decay: Annotated[
        float, option("strength", "Add this times the sum of squared parameters to the loss.")
    ] = 0.0
    precision: Annotated[str | None, option("name", "float32, or bfloat16 where the CPU has it.")] = None
    seed: Annotated[int, option("n", "The same seed gives the same model. Default: 0.", least=0)] = 0

    stream: Annotated[
        bool | None,
        typer.Option(help="Read DATA a part at a time. Default: if it may not fit.", show_default=False),
    ] = None
    scheduler: Annotated[str | None, option("address", "Train on the workers of this Dask scheduler.")] = None
    threads: Threads = None
    time_limit: Annotated[float | None, option("seconds", "Fit the training into this time.")] = None
    checkpoint_every: Annotated[float, option("seconds", "Time between checkpoints. Default: 30.")] = 30.0
    resume: Annotated[bool, typer.Option("--resume", help="Go on from a stopped run's checkpoint.")] = False
