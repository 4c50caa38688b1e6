"""What a user may set, declared once. The estimators, the command line and model files all read this.

It imports nothing heavy, as `thalweg --help` needs it.
"""

# ruff: noqa: RUF009  (`_setting` makes a dataclass field)

import dataclasses
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

Form = Literal[
    "name", "count", "counts", "whole", "positive", "amount", "share", "shares", "mapping", "switch"
]
"""Which values a setting takes, and so how it is checked and how it is typed on the command line."""
ClassWeight = str | Mapping[Any, float] | None


class Declaration(NamedTuple):
    form: Form
    documented_type: str
    meaning: str
    metavar: str
    """An example, or a word for the value, in `--help`. Empty if the command line has its own spelling."""
    flag: str
    choices: tuple[str, ...]


def _setting(
    form: Form,
    documented_type: str,
    meaning: str,
    metavar: str = "",
    *,
    default: Any = None,
    flag: str = "",
    choices: tuple[str, ...] = (),
) -> Any:
    declaration = Declaration(form, documented_type, meaning, metavar, flag, choices)
    return dataclasses.field(default=default, metadata={"declaration": declaration})


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class CommonSettings:
    loss: Any = _setting(
        "name",
        "str or Loss",
        "What training minimises, such as mse, mae, poisson or quantile. By default a cross-entropy for "
        "classes, and mse for values.",
        "name",
    )
    effort: str = _setting(
        "name",
        '{"fast", "standard", "best"}',
        "Time against accuracy: fast takes under a tenth of the standard time, and best several times it.",
        "fast|standard|best",
        default="standard",
        choices=("fast", "standard", "best"),
    )
    hidden: Sequence[int] | None = _setting(
        "counts", "sequence of int", "The units in each hidden layer, in place of width and depth.", "256,128"
    )
    width: int | None = _setting("count", "int", "The units in every hidden layer.", "n")
    depth: int | None = _setting("whole", "int", "The number of hidden layers; 0 is an additive model.", "n")
    activation: str | None = _setting("name", "str", "Such as relu, gelu or tanh.", "name")
    members: int | None = _setting(
        "count", "int", "The networks in the ensemble, up to 1,000. Given this, there are no trials.", "n"
    )
    epochs: int | None = _setting("count", "int", "The passes of each network over the rows.", "n")
    batch_size: int | None = _setting("count", "int", "The rows in a step.", "n")
    learning_rate: float | None = _setting(
        "positive",
        "float",
        "The peak rate, which each layer divides by the root of its inputs; useful values are near 0.1.",
        "rate",
    )
    dropout: float | None = _setting("share", "float", "The share of units left out of a step.", "share")
    weight_decay: float = _setting(
        "amount",
        "float",
        "Adds this times the sum of squared parameters to the loss.",
        "strength",
        default=0.0,
    )
    column_kinds: Mapping[Any, str] | None = _setting(
        "mapping", "dict", 'Overrules how columns are read, as in ``{"zip": "category", "notes": "ignore"}``.'
    )
    date_order: str | None = _setting(
        "name",
        "str",
        "How to read 01/02/2024 where the training rows do not show it: day-first or month-first.",
        "order",
        choices=("day-first", "month-first"),
    )
    monotonic_cst: Mapping[Any, int] | Sequence[int] | None = _setting(
        "mapping",
        "dict or sequence of int",
        "With 1 for a column, the value or the probability of ``classes_[1]`` never falls as that column "
        'rises, and with -1 it never rises. By name, as in ``{"income": -1}``, or with an entry a column.',
    )
    split: str = _setting(
        "name",
        '{"auto", "random"}',
        "Whether held-out rows respect the copies, time and groups that the data shows, or are random.",
        "auto|random",
        default="auto",
        choices=("auto", "random"),
    )
    time_column: str | None = _setting(
        "name",
        "str",
        "Judge on rows that are later by this column, whatever their order.",
        "column",
        flag="time",
    )
    group_column: str | None = _setting(
        "name",
        "str",
        "Judge on groups that training did not see, as named by this column.",
        "column",
        flag="group",
    )
    time_limit: float | None = _setting(
        "positive",
        "float",
        "Seconds of training. Schedules shrink to fit, and then networks are left out.",
        "seconds",
    )
    precision: str | None = _setting(
        "name",
        "str",
        "The arithmetic of training: float32, bfloat16 or int8. By default it is mixed, the quickest of them "
        "on this CPU. Predictions are always made in float32.",
        "name",
    )
    random_state: Any = _setting(
        "whole",
        "int or RandomState",
        "Without a time limit, a seed gives the same model on any number of threads.",
        "n",
        flag="seed",
    )
    n_jobs: int | None = _setting(
        "whole", "int", "The threads to use, or -1 for all. By default as many as help.", "n", flag="threads"
    )
    warm_start: bool = _setting(
        "switch",
        "bool",
        "Once there is a model, ``fit`` goes on from it with the rows that it is given, which should be new.",
        default=False,
    )
    verbose: bool = _setting(
        "switch",
        "bool",
        "Show progress: a bar in terminals and notebooks, and lines in a log.",
        default=False,
    )


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class ClassSettings(CommonSettings):
    class_weight: ClassWeight = _setting(
        "mapping", '"balanced" or dict', "How much each class counts. The probabilities move with it."
    )
    label_smoothing: float | None = _setting(
        "share", "float", "The share of each target spread over all classes in training.", "share"
    )


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class ValueSettings(CommonSettings):
    quantiles: Sequence[float] | None = _setting(
        "shares", "sequence of float", "Predict these rising quantiles of the target.", "0.1,0.5,0.9"
    )


@dataclasses.dataclass(kw_only=True)
class Settings(ClassSettings, ValueSettings):
    """All the settings of a fit. None leaves a choice to the recipe."""


def declarations(settings: type[CommonSettings] = Settings) -> dict[str, Declaration]:
    return {field.name: field.metadata["declaration"] for field in dataclasses.fields(settings)}


def flag_of(name: str) -> str:
    """The setting's option on the command line."""
    return "--" + (declarations()[name].flag or name).replace("_", "-")


def parameters_section(settings: type[CommonSettings]) -> str:
    """The settings as the entries of a class's numpydoc section."""
    entries = []
    for name, declaration in declarations(settings).items():
        default = getattr(settings, name)
        ending = "optional" if default is None else f"default {default!r}"
        meaning = textwrap.fill(declaration.meaning, 96, initial_indent=" " * 4, subsequent_indent=" " * 4)
        entries.append(f"{name} : {declaration.documented_type}, {ending}\n{meaning}")
    return "\n".join(entries)
