"""JAX's scalar primitives in LLVM. Each gives XLA's result, even where LLVM's own is undefined."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

BIT, BYTE, INT, LONG, FLOAT = ir.IntType(1), ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.FloatType()
POINTER = ir.PointerType()
_TYPES = {"bool": BIT, "int32": INT, "uint32": INT, "float32": FLOAT}
_SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


class Unsupported(NotImplementedError):
    """A kernel uses something that the backend lacks."""


def type_of(dtype: Any) -> ir.Type:
    if str(dtype) not in _TYPES:
        raise Unsupported(f"a native kernel has only {', '.join(_TYPES)}, and not {dtype}")
    return _TYPES[str(dtype)]


def call(b: ir.IRBuilder, name: str, result: ir.Type, *arguments: Any) -> Any:
    """Call one of LLVM's intrinsics, or a function of the C library."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return b.call(b.module.globals.get(name) or ir.Function(b.module, signature, name), arguments)


def untyped(pointer: Any) -> Any:
    """llvmlite gives some pointers a type, which LLVM itself no longer has."""
    return ir.FormattedConstant(POINTER, pointer.get_reference())


def _intrinsic(name: str) -> Callable[..., Any]:
    return lambda b, x, *rest: call(b, f"llvm.{name}.{x.type.intrinsic_name}", x.type, x, *rest)


def _signed_division(b: ir.IRBuilder, x: Any, y: Any, remainder: bool) -> Any:
    by_zero = b.icmp_signed("==", y, INT(0))
    overflows = b.and_(b.icmp_signed("==", x, INT(-(2**31))), b.icmp_signed("==", y, INT(-1)))
    safe = b.select(b.or_(by_zero, overflows), INT(1), y)
    return b.select(by_zero, *((x, b.srem(x, safe)) if remainder else (INT(-1), b.sdiv(x, safe))))


def _unsigned_division(b: ir.IRBuilder, x: Any, y: Any, remainder: bool) -> Any:
    safe = b.select(by_zero := b.icmp_signed("==", y, INT(0)), INT(1), y)
    return b.select(by_zero, *((x, b.urem(x, safe)) if remainder else (INT(-1), b.udiv(x, safe))))


def _float_sign(b: ir.IRBuilder, x: Any) -> Any:
    return b.select(b.fcmp_ordered("!=", x, FLOAT(0)), _intrinsic("copysign")(b, FLOAT(1), x), x)


B = ir.IRBuilder
_BITWISE: dict[str, Callable[..., Any]] = {"and": B.and_, "or": B.or_, "xor": B.xor, "not": B.not_}
_UNSIGNED_ORDER = {"max": _intrinsic("umax"), "min": _intrinsic("umin")}
_WHOLE = _BITWISE | {
    "add": B.add,
    "sub": B.sub,
    "mul": B.mul,
    "neg": B.neg,
    "population_count": _intrinsic("ctpop"),
    "shift_left": lambda b, x, n: b.select(b.icmp_unsigned("<", n, INT(32)), b.shl(x, n), INT(0)),
    "shift_right_logical": lambda b, x, n: b.select(b.icmp_unsigned("<", n, INT(32)), b.lshr(x, n), INT(0)),
    "shift_right_arithmetic": lambda b, x, n: b.ashr(x, _intrinsic("umin")(b, n, INT(31))),
}
# By the kind of the first operand's dtype.
OPERATIONS: dict[str, dict[str, Callable[..., Any]]] = {
    "b": _BITWISE | _UNSIGNED_ORDER,
    "u": _WHOLE
    | _UNSIGNED_ORDER
    | {
        "div": lambda b, x, y: _unsigned_division(b, x, y, False),
        "rem": lambda b, x, y: _unsigned_division(b, x, y, True),
    },
    "i": _WHOLE
    | {
        "max": _intrinsic("smax"),
        "min": _intrinsic("smin"),
        "abs": lambda b, x: _intrinsic("abs")(b, x, BIT(0)),
        "sign": lambda b, x: _intrinsic("smax")(b, _intrinsic("smin")(b, x, INT(1)), INT(-1)),
        "div": lambda b, x, y: _signed_division(b, x, y, False),
        "rem": lambda b, x, y: _signed_division(b, x, y, True),
    },
    "f": {"add": B.fadd, "sub": B.fsub, "mul": B.fmul, "div": B.fdiv, "neg": B.fneg, "sign": _float_sign}
    | {name: _intrinsic(name) for name in ("sqrt", "log", "exp")}
    | {"max": _intrinsic("maximum"), "min": _intrinsic("minimum"), "abs": _intrinsic("fabs")},
}


def _compare(b: ir.IRBuilder, sign: str, kind: str, x: Any, y: Any) -> Any:
    if kind == "f":
        return (b.fcmp_unordered if sign == "!=" else b.fcmp_ordered)(sign, x, y)
    return (b.icmp_signed if kind == "i" else b.icmp_unsigned)(sign, x, y)


def _convert(b: ir.IRBuilder, kind: str, x: Any, dtype: Any) -> Any:
    to = type_of(dtype)
    if to == x.type:
        return x
    if to == BIT:
        return _compare(b, "!=", kind, x, x.type(0))
    if to == FLOAT:
        return (b.sitofp if kind == "i" else b.uitofp)(x, to)
    if kind == "f":
        return call(b, f"llvm.fpto{'s' if np.dtype(dtype).kind == 'i' else 'u'}i.sat.i32.f32", INT, x)
    return b.zext(x, to)


def apply(b: ir.IRBuilder, name: str, dtype: Any, operands: list[Any], params: dict[str, Any]) -> Any:
    """`dtype` is the first operand's."""
    kind, first = np.dtype(dtype).kind, operands[0]
    if name in _SIGNS:
        return _compare(b, _SIGNS[name], kind, *operands)
    if name == "convert_element_type":
        return _convert(b, kind, first, params["new_dtype"])
    if name == "select_n" and kind == "b":
        return b.select(first, operands[-1], operands[1])
    if name not in OPERATIONS[kind]:
        raise Unsupported(f"the native backend lacks the primitive {name!r} on {dtype}")
    return OPERATIONS[kind][name](b, *operands)
