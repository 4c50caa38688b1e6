"""The words in which kernels are written.

Marking a function compiles nothing and imports no Numba: `program.Program` does that on a cache miss.
Annotations are the kernels' real types, and `Floats` and `Vector` take the program's precision.
"""

import ctypes
import typing
from collections.abc import Callable, Collection
from typing import Annotated, Any, Concatenate, ParamSpec, Self, TypeVar

Floats = Annotated[Any, "floats"]
"""A pointer to float32 or float64 values. Pointers take `[index]` and `+ count`, and null is false."""
Doubles = Annotated[Any, "doubles"]
"""A pointer to float64 values at any precision."""
Ints = Annotated[Any, "ints"]
"""A pointer to int64 values."""
Codes = Annotated[Any, "codes"]
"""A pointer to int32 values."""
Vector = Annotated[Any, "vector"]
"""One register of floats. Arithmetic and comparisons work by lane; a number fills every lane."""
Mask = Annotated[Any, "mask"]
"""A comparison of vectors. Masks combine with `&`."""
Builder = Any
"""An `llvmlite.ir.IRBuilder`, with `real`, `lanes` and `vector` for the precision being compiled."""

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: dict[Callable[..., Any], bool] = {}
"""Each kernel, and whether it is always inlined."""
PRIMITIVES: list[Callable[..., Any]] = []
SWITCHES: dict[Callable[..., Any], Collection[Callable[..., Any]]] = {}


def kernel(function: Function) -> Function:
    """Mark a function that Numba compiles. It cannot allocate or raise."""
    KERNELS[function] = False
    return function


def inline(function: Function) -> Function:
    """Mark a kernel that must melt into its caller's loop."""
    KERNELS[function] = True
    return function


def primitive(emit: Callable[Concatenate[Builder, Arguments], Result]) -> Callable[Arguments, Result]:
    """Mark a function that writes LLVM instructions. Kernels call it without the builder."""
    PRIMITIVES.append(emit)
    return typing.cast(Callable[Arguments, Result], emit)


def switch(options: Collection[Callable[..., Any]]) -> Callable[..., Any]:
    """A kernel `choose(index, *arguments)` that runs one of `options`, which share one signature.

    All options are compiled together, so choosing another compiles nothing.
    """

    def choose(index: int, *arguments: Any) -> Any:
        return list(options)[index](*arguments)

    SWITCHES[choose] = options
    return choose


if typing.TYPE_CHECKING:
    from _ctypes import _PyCStructType as _StructureType
else:
    _StructureType = type(ctypes.Structure)


class _AnnotatedFields(_StructureType):
    def __new__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> Any:
        # Without slots, a misspelt field would become an attribute that no kernel sees.
        return super().__new__(cls, name, bases, {"__slots__": (), **members})

    def __init__(cls, *arguments: Any) -> None:
        super().__init__(*arguments)
        cls.kinds = typing.get_type_hints(cls, include_extras=True)
        if cls.kinds:
            cls._fields_ = [
                (name, ctypes.c_double if kind is float else ctypes.c_int64)
                for name, kind in cls.kinds.items()
            ]


class Record(ctypes.Structure, metaclass=_AnnotatedFields):
    """Named settings that Python writes and kernels only read.

    A field is an int, a float, a pointer or another record. In a kernel, `record[i]` is the i-th
    record of a `ctypes` array that starts at `record`.
    """

    __slots__ = ("_owned",)

    def __init__(self, **fields: Any) -> None:
        self._owned: dict[str, Any] = {}
        self.set(**fields)

    if typing.TYPE_CHECKING:  # Only kernels can index a record.

        def __getitem__(self, index: int) -> Self: ...

    def set(self, **fields: Any) -> Self:
        """Write fields. An array or record becomes its address, and lives as long as it is pointed to."""
        kinds = type(self).kinds
        for name, value in fields.items():
            if name not in kinds:
                raise AttributeError(f"{type(self).__name__} has no field {name!r}")
            if kinds[name] in (int, float):
                setattr(self, name, value)
                continue
            self._owned[name] = value
            if isinstance(value, list):
                value = (type(value[0]) * len(value))(*value)
                self._owned[name] = (self._owned[name], value)
            if isinstance(value, Record | ctypes.Array):
                setattr(self, name, ctypes.addressof(value))
            else:
                setattr(self, name, 0 if value is None else value.ctypes.data)
        return self

    def records(self, name: str) -> list[Any]:
        """The records that kernels see at a field that was set from a list. Only their numbers may be set."""
        return list(self._owned[name][1])
