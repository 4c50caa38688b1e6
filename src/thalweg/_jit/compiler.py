"""Kernels to machine code. This is the only module that imports Numba or relies on its private parts.

Numba types and lowers each kernel. LLVM then optimises the linked program once, where Numba's
dispatcher would optimise and assemble a kernel again for each level of callers above it.
"""

import contextlib
import ctypes
import functools
import operator
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import codegen, compiler, compiler_lock, config, registry
from numba.core.typing import signature, templates
from numba.extending import lower_builtin, lower_getattr_generic, models, register_model

from thalweg._jit import cpu, language, simd

_precision: Any = None  # The float type being compiled; Numba's global lock guards it.
_registered: set[Callable[..., Any]] = set()
_INT64, _BYTES = ir.IntType(64), ir.IntType(8).as_pointer()


class _Pointer(types.CPointer):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype)
        self.name = f"thalweg.{dtype}*"


class _Opaque(types.Type):  # type: ignore[misc]
    """A value that Numba carries about as one LLVM value."""

    def __init__(self, name: str, llvm_type: Any, record: Any = None) -> None:
        super().__init__(f"thalweg.{name}")
        self.llvm_type, self.record = llvm_type, record


register_model(_Pointer)(models.PointerModel)
register_model(_Opaque)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm_type))


def _vector_type() -> Any:
    real = ir.FloatType() if _precision == types.float32 else ir.DoubleType()
    return ir.VectorType(real, cpu.VECTOR_BYTES * 8 // _precision.bitwidth)


def _numba_type(kind: Any) -> Any:
    if isinstance(kind, type) and issubclass(kind, language.Record):
        return _Opaque(f"{kind.__module__}.{kind.__name__}", _BYTES, kind)
    if typing.get_origin(kind) is tuple:
        return types.BaseTuple.from_types([_numba_type(part) for part in typing.get_args(kind)])
    if isinstance(kind, type) and issubclass(kind, tuple):
        return types.BaseTuple.from_types([_numba_type(part) for part in _annotations(kind)], kind)
    vector = _vector_type()
    return {
        int: types.int64,
        float: types.float64,
        bool: types.boolean,
        type(None): types.none,
        language.Floats: _Pointer(_precision),
        language.Doubles: _Pointer(types.float64),
        language.Ints: _Pointer(types.int64),
        language.Codes: _Pointer(types.int32),
        language.Vector: _Opaque(f"vector.{_precision}", vector),
        language.Mask: _Opaque(f"mask.{_precision}", ir.VectorType(ir.IntType(1), vector.count)),
    }[kind]


@functools.cache
def _annotations(function: Any) -> list[Any]:
    return list(typing.get_type_hints(function, include_extras=True).values())


def _convert(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if wanted == _numba_type(language.Vector) and isinstance(given, types.Number):
        return simd.spread(builder, context.cast(builder, value, given, _precision))
    return context.cast(builder, value, given, wanted)


def _declare(key: Any, resolve: Callable[..., Any]) -> None:
    """Teach Numba a call. `resolve(*types)` gives (parameter types, result type, emit) or None."""

    def lower(context: Any, builder: Any, call: Any, values: Sequence[Any]) -> Any:
        builder.vector = _vector_type()
        builder.real, builder.lanes = builder.vector.element, builder.vector.count
        wanted, _, emit = resolve(*call.args)
        converted = [
            _convert(context, builder, *each) for each in zip(values, call.args, wanted, strict=True)
        ]
        result = emit(context, builder, *converted)
        return context.get_dummy_value() if result is None else result

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: Any, keywords: Any) -> Any:
            arguments = [types.unliteral(each) for each in arguments]
            found = resolve(*arguments)
            return found and signature(found[1], *arguments)

    Template.key = key
    templates.infer_global(key, types.Function(Template))
    if key in _registered:
        lower_builtin(key, types.VarArg(types.Any))(lower)
        return
    for ours in (_Opaque, _Pointer):  # Operators are shared with other Numba users: claim only our types.
        for pattern in [(ours,), (ours, ours), (ours, types.Number), (types.Number, ours)]:
            if not (key is operator.getitem and ours is _Pointer):
                lower_builtin(key, *pattern)(lower)


def _declare_operator(name: str, emit: Callable[..., Any], operand: Any, result: Any) -> None:
    def resolve(*given: Any) -> Any:
        if not any(isinstance(each, _Opaque | _Pointer) for each in given):
            return None
        if _numba_type(operand) in given:
            wanted = [_numba_type(operand)] * len(given)
            return wanted, _numba_type(result), lambda _, builder, *values: emit(builder, *values)
        if name in ("add", "iadd") and isinstance(given[0], _Pointer):
            return [given[0], types.int64], given[0], lambda _, builder, at, count: builder.gep(at, [count])
        return None

    _declare(getattr(operator, name), resolve)


def _resolve_null_test(symbol: str, given: Any = None, *others: Any) -> Any:
    def emit(_: Any, builder: Any, at: Any) -> Any:
        return builder.icmp_unsigned(symbol, at, at.type(None))

    if isinstance(given, _Pointer) or (isinstance(given, _Opaque) and given.record):
        return [given], types.boolean, emit
    return None


def _resolve_record_item(given: Any, index: Any) -> Any:
    if not (isinstance(given, _Opaque) and given.record):
        return None
    size = _INT64(ctypes.sizeof(given.record))
    return [given, types.int64], given, lambda _, builder, at, i: builder.gep(at, [builder.mul(i, size)])


@templates.infer_getattr
class _RecordFields(templates.AttributeTemplate):  # type: ignore[misc]
    key = _Opaque

    def generic_resolve(self, kind: Any, name: str) -> Any:
        if kind.record and name in kind.record.kinds:
            return _numba_type(kind.record.kinds[name])
        return None


def _lower_field(context: Any, builder: Any, kind: Any, record: Any, name: str) -> Any:
    field = context.get_value_type(_numba_type(kind.record.kinds[name]))
    at = builder.gep(record, [_INT64(getattr(kind.record, name).offset)])
    value = builder.load(builder.bitcast(at, field.as_pointer()))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # Lets loops keep it in a register.
    return value


lower_getattr_generic(_Opaque)(_lower_field)
_declare(bool, functools.partial(_resolve_null_test, "!="))
_declare(operator.not_, functools.partial(_resolve_null_test, "=="))
_declare(operator.getitem, _resolve_record_item)
_declare_operator("neg", lambda builder, x: builder.fneg(x), language.Vector, language.Vector)
_declare_operator("and_", lambda builder, x, y: builder.and_(x, y), language.Mask, language.Mask)
for _name, _method in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _declare_operator(_prefix + _name, getattr(ir.IRBuilder, _method), language.Vector, language.Vector)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _declare_operator(_name, functools.partial(simd.compare, symbol=_symbol), language.Vector, language.Mask)


class _UnoptimisedLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Keeps a kernel as LLVM IR. Were Numba to rename one of these methods, compiling would only get slow."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@functools.cache
def _lowered(function: Callable[..., Any], precision: Any) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.nrt, flags.error_model = False, "numpy"
    flags.forceinline = language.KERNELS[function]
    *parameters, result = map(_numba_type, _annotations(function))
    target = registry.cpu_target
    library = _UnoptimisedLibrary(target.target_context.codegen(), function.__name__)
    return compiler.compile_extra(
        target.typing_context, target.target_context, function, parameters, result, flags, {}, library
    )


def _resolve_switch(options: Iterable[Callable[..., Any]]) -> Any:
    resolved = [_resolve_function(option) for option in options]
    parameters, result, _ = resolved[0]

    def choose(context: Any, builder: Any, index: Any, *values: Any) -> Any:
        blocks, end = [builder.append_basic_block() for _ in resolved], builder.append_basic_block()
        branch = builder.switch(index, blocks[0])
        builder.position_at_end(end)
        chosen = builder.phi(context.get_value_type(result))
        for case, (block, (_, _, emit)) in enumerate(zip(blocks, resolved, strict=True)):
            branch.add_case(_INT64(case), block)
            with builder.goto_block(block):
                chosen.add_incoming(emit(context, builder, *values), builder.block)
                builder.branch(end)
        return chosen

    return [types.int64, *parameters], result, choose


def _resolve_function(function: Callable[..., Any], *given: Any) -> Any:
    if function in language.SWITCHES:
        return _resolve_switch(language.SWITCHES[function])
    if function in language.KERNELS:
        lowered = _lowered(function, _precision)

        def call(context: Any, builder: Any, *values: Any) -> Any:
            context.add_linking_libs([lowered.library])
            return context.call_internal_no_propagate(builder, lowered.fndesc, lowered.signature, values)[1]

        return lowered.signature.args, lowered.signature.return_type, call
    *parameters, result = map(_numba_type, _annotations(function)[1:])
    return parameters, result, lambda _, builder, *values: function(builder, *values)


def _export(entry: Callable[..., Any]) -> Any:
    """A module with `entry` as a C function whose pointer parameters take NumPy arrays or None."""
    lowered, context = _lowered(entry, _precision), registry.cpu_target.target_context
    module = context.create_module(entry.__name__)
    parameters = [context.get_value_type(each) for each in lowered.signature.args]
    returned = lowered.signature.return_type
    result = context.get_argument_type(returned)
    function = ir.Function(module, ir.FunctionType(result, parameters), f"thalweg_{entry.__name__}")
    builder = ir.IRBuilder(function.append_basic_block())
    values = [
        _array_data(builder, value) if isinstance(kind, _Pointer) else value
        for value, kind in zip(function.args, lowered.signature.args, strict=True)
    ]
    _, value = context.call_internal_no_propagate(builder, lowered.fndesc, lowered.signature, values)
    builder.ret(context.get_value_as_argument(builder, returned, value))
    linked = binding.parse_assembly(str(module))
    linked.link_in(lowered.library._get_module_for_linking(), preserve=True)
    return linked


def _array_data(builder: Any, array: Any) -> Any:
    """NumPy's `PyArray_DATA`: the first field after the object header. A null object gives null."""
    slot = builder.alloca(array.type)
    builder.store(array, slot)
    with builder.if_then(builder.icmp_unsigned("!=", array, array.type(None))):
        field = builder.gep(builder.bitcast(array, _BYTES), [_INT64(object.__basicsize__)])
        builder.store(builder.load(builder.bitcast(field, array.type.as_pointer())), slot)
    return builder.load(slot)


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """`NUMBA_DISABLE_JIT` is for debugging the user's own functions. Kernels cannot run as plain Python."""
    config.reload_config()  # Numba would otherwise notice a changed variable half way through.
    disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
    try:
        yield
    finally:
        config.DISABLE_JIT = disabled


def optimised_module(entries: Sequence[Callable[..., Any]], precision: str, machine: Any) -> Any:
    """The LLVM module that exports each entry as `thalweg_<name>`, optimised for `machine`."""
    global _precision
    with compiler_lock.global_compiler_lock, _jit_enabled():
        _precision = getattr(types, precision)
        for function in {*language.KERNELS, *language.PRIMITIVES, *language.SWITCHES} - _registered:
            _registered.add(function)
            _declare(function, functools.partial(_resolve_function, function))
        module, *others = map(_export, entries)
        for other in others:
            module.link_in(other)
        for symbol in [*module.functions, *module.global_variables]:
            if not symbol.is_declaration and not symbol.name.startswith("thalweg_"):
                symbol.linkage = "internal"
        options = binding.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization = options.loop_unrolling = False  # The vectors are explicit.
        passes = binding.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
        return module
