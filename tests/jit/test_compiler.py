"""Each construct of the kernel language, and what the compiler needs of Numba."""

import ctypes
import math
import sys
from typing import NamedTuple

import numpy as np
import pytest
from llvmlite import ir
from numba.core import codegen, errors
from numpy.testing import assert_array_equal

from thalweg._jit import compiler, cpu, simd
from thalweg._jit.language import (
    Builder,
    Codes,
    Doubles,
    Floats,
    Ints,
    Record,
    Vector,
    inline,
    kernel,
    primitive,
    switch,
)
from thalweg._jit.program import NULL, Program
from thalweg._kernels import system

FLOAT32 = np.dtype("float32")


class Item(Record):
    count: int
    price: float
    extras: Floats


class Basket(Record):
    size: int
    items: Item
    gift: Item


class Span(NamedTuple):
    start: int
    length: float


@kernel
def scalars(count: int, scale: float, negate: bool) -> float:
    total = 0.0
    for step in range(count):
        total += min(step, 3) * scale + math.cos(scale) ** scale
    return -total if negate else total


@kernel
def pointers(floats: Floats, doubles: Doubles, ints: Ints, codes: Codes) -> None:
    floats += 1
    floats[1] = floats[0] + (doubles + 2)[0] + ints[1] + codes[3]


@kernel
def is_null(floats: Floats) -> bool:
    return not floats


@kernel
def cost(basket: Basket) -> float:
    total = basket.gift.price if basket.gift else 0.0
    for index in range(basket.size):
        item = basket.items[index]
        total += item.count * item.price + (item.extras[1] if item.extras else 0.0)
    return total


@inline
def _halves(span: Span) -> tuple[Span, float]:
    return Span(span.start + 1, span.length / 2), span.length


@kernel
def tuples(start: int, length: float) -> float:
    half, whole = _halves(Span(start, length))
    return 100 * half.start + 10 * half.length + whole


@kernel
def vectors(x: Floats, y: Floats, out: Floats) -> None:
    a, b, lanes = simd.load(x), simd.load(y), simd.lanes()
    simd.store(out, -(a + b) * (a - 1) / (2.0 * b))
    a += b
    a *= 3
    simd.store(out + lanes, a)
    a = simd.load(x)
    for row, mask in enumerate((a < b, a <= b, a > b, a >= b, a == b, (a > 0) & (a < b))):
        simd.store(out + (2 + row) * lanes, simd.where(mask, 1, 0))


@inline
def _double(x: Vector) -> Vector:
    return x + x


@kernel
def _square(x: Vector) -> Vector:
    return x * x


_choose = switch([_double, _square])


@kernel
def switched(option: int, x: float) -> float:
    return simd.first_lane(_choose(option, x))


@primitive
def _leading_zeros(code: Builder, value: int) -> int:
    return code.ctlz(value, ir.IntType(1)(0))


@kernel
def bit_length(value: int) -> int:
    return 64 - _leading_zeros(value)


@kernel
def _refuse(out: Ints) -> None:
    for index in range(0, 1, out[0]):  # A step of zero is a ValueError.
        out[1] = index + 1


@kernel
def after_an_error(out: Ints, divisor: float) -> float:
    _refuse(out)
    out[2] = 1
    return 1.0 / divisor


@kernel
def wait_then_swap(counter: Ints, spins: int) -> bool:
    for spin in range(spins):
        system.relax(spin)
    return system.exchange_if(counter, 0, system.read_shared(counter + 1))


ENTRIES = [
    scalars,
    pointers,
    is_null,
    cost,
    tuples,
    vectors,
    switched,
    bit_length,
    after_an_error,
    wait_then_swap,
]


@pytest.fixture(scope="module")
def program():
    return Program("constructs", *ENTRIES)


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    return np.dtype(request.param)


def test_scalars_loops_and_the_maths_library(program):
    assert program[FLOAT32].scalars(6, 0.5, True) == pytest.approx(scalars(6, 0.5, True))


def test_pointers_step_by_their_own_type(program, dtype):
    floats = np.array([0, 1, 0, 7], dtype)
    codes = np.array([0, 0, 0, 4000], np.int32)
    program[dtype].pointers(floats, np.array([0.0, 0, 20]), np.array([0, 300]), codes)
    assert floats.tolist() == [0, 1, 4321, 7]


def test_a_view_is_passed_from_its_own_start(program):
    floats = np.array([9, 0, 1, 0], FLOAT32)
    program[FLOAT32].pointers(floats[1:], np.ones(3), np.ones(2, np.int64), np.ones(4, np.int32))
    assert floats.tolist() == [9, 0, 1, 4]


def test_a_null_pointer_is_false(program):
    assert program[FLOAT32].is_null(NULL) is True
    assert program[FLOAT32].is_null(np.zeros(1, FLOAT32)) is False


def test_records_nest_form_lists_and_keep_their_arrays(program, dtype):
    items = [Item(count=2, price=1.5), Item(count=3, price=10, extras=np.array([0, 200], dtype))]
    basket = Basket(size=2, items=items)
    del items
    assert program[dtype].cost(basket) == 233
    basket.records("items")[0].count = 4
    assert program[dtype].cost(basket.set(gift=Item(price=1000))) == 1236
    assert program[dtype].cost(basket.set(gift=None, size=1)) == 6


def test_tuples_and_named_tuples(program):
    assert program[FLOAT32].tuples(2, 8.0) == 348


def test_vector_operators_work_by_lane(program, dtype):
    lanes = cpu.VECTOR_BYTES // dtype.itemsize
    for shift in range(3):
        a, b = np.resize(np.roll([1, 2, 4], shift), lanes).astype(dtype), np.full(lanes, 2, dtype)
        out = np.zeros((8, lanes), dtype)
        program[dtype].vectors(a, b, out)
        arithmetic = [-(a + b) * (a - 1) / (2 * b), 3 * (a + b)]
        assert_array_equal(out, [*arithmetic, a < b, a <= b, a > b, a >= b, a == b, (a > 0) & (a < b)])


def test_a_switch_runs_the_chosen_option(program, dtype):
    assert [program[dtype].switched(option, 5) for option in (0, 1)] == [10, 25]


def test_a_primitive_writes_its_own_instructions(program):
    assert [program[FLOAT32].bit_length(value) for value in (0, 1, 1000)] == [0, 1, 10]


def test_an_error_ends_only_the_kernel_that_raised_it(program):
    out = np.array([0, 0, 0])
    assert program[FLOAT32].after_an_error(out, 0.0) == math.inf
    assert out.tolist() == [0, 0, 1]


def test_waiting_and_shared_counters(program):
    counter = np.array([0, 5])
    assert [program[FLOAT32].wait_then_swap(counter, 300) for _ in range(2)] == [True, False]
    assert counter[0] == 5


def test_a_wait_pauses_the_processor():
    pause = "pause" if cpu.IS_X86 else "isb"
    assert pause in Program("wait", wait_then_swap).assembly("float32").split()


def test_a_program_from_outside_the_package_is_not_cached():
    assert Program("same", bit_length)[FLOAT32].bit_length(1) == 1
    assert Program("same", tuples)[FLOAT32].tuples(2, 8.0) == 348


def test_only_entries_are_exported():
    module = Program("tuples", tuples).llvm_ir("float32")
    assert [function.name for function in module.functions] == ["thalweg_tuples"]


def test_a_misspelt_field_is_an_error_in_python():
    basket = Basket(items=[Item()])
    for record in (Item(), basket.records("items")[0]):
        with pytest.raises(AttributeError, match="prise"):
            record.prise = 1
        with pytest.raises(AttributeError, match="prise"):
            record.set(prise=1)
    with pytest.raises(AttributeError, match="prise"):
        Item(prise=1)
    assert ctypes.sizeof(Item) == 24


def test_a_misspelt_field_is_an_error_in_a_kernel():
    @kernel
    def misspelt(item: Item) -> float:
        return item.prise

    with pytest.raises(errors.TypingError, match="prise"):
        Program("misspelt", misspelt).llvm_ir("float32")


def test_numba_still_calls_the_private_methods_that_are_overridden(monkeypatch):
    @kernel
    def fresh(x: int) -> int:
        return x + 1

    def watched(name, method):
        return lambda *arguments: (called.add(name), method(*arguments))[1]

    library, called = compiler._UnoptimisedLibrary, set()
    overridden = {name: method for name, method in vars(library).items() if callable(method)}
    assert len(overridden) == 3
    for name, method in overridden.items():
        assert callable(getattr(codegen.JITCodeLibrary, name))
        monkeypatch.setattr(library, name, watched(name, method))
    Program("fresh", fresh).llvm_ir("float32")
    assert called == set(overridden)


@pytest.mark.parametrize("disabled", [0, 1])
def test_a_users_own_njit_is_the_same_before_and_after(python, tmp_path, disabled):
    code = """
        import numba, numpy as np

        def own(x):
            total = 0.0
            for index in range(min(len(x), 3)):
                if not x[index] < 0 and bool(index & 1):
                    total += -x[index] * 2 / 4
            return total, 1 // len(x)

        def report(function):
            try:
                function(np.zeros(0))
            except ZeroDivisionError:
                print(float(function(np.arange(4.0))[0]), function is own)

        report(before := numba.njit(own))
        from thalweg import losses
        print(losses.mae([1, 2], [0, 0]))
        report(before)
        report(numba.njit(own))
    """
    own = f"-0.5 {bool(disabled)}"
    printed = python(code, NUMBA_CACHE_DIR=tmp_path, NUMBA_DISABLE_JIT=disabled)
    assert printed.splitlines() == [own, "1.5", own, own]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's prctl")
def test_forbidden_executable_memory_is_a_clear_error(python):
    code = """
        import ctypes
        from thalweg import losses
        PR_SET_MDWE, REFUSE_EXEC_GAIN = 65, 1  # What systemd's MemoryDenyWriteExecute sets.
        if ctypes.CDLL(None).prctl(PR_SET_MDWE, *map(ctypes.c_ulong, (REFUSE_EXEC_GAIN, 0, 0, 0))):
            print("unsupported")
            raise SystemExit
        try:
            losses.mae([1, 2], [0, 0])
        except PermissionError as error:
            print(error)
    """
    if (printed := python(code)) == "unsupported":
        pytest.skip("needs Linux 6.3")
    assert "may not make memory executable" in printed
