"""The exponential and the logarithm of a tile, to a few units in the last place. LLVM leaves both scalar."""

import math
from typing import Any, NamedTuple

from llvmlite import ir
from numba.extending import intrinsic

from leastwise.compute.simd import emit_call, emit_maximum, emit_minimum, lanewise

# ln 2 in two parts. The first is so short that its product with any exponent is exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = -2.1219444005469058e-4


class _Format(NamedTuple):
    bits: int
    fraction_bits: int
    bias: int
    exp_degree: int
    log_terms: int


def _format(register: Any) -> _Format:
    single = isinstance(register.type.element, ir.FloatType)
    return _Format(32, 23, 127, 6, 5) if single else _Format(64, 52, 1023, 13, 11)


def _constant(kind: Any, value: float) -> Any:
    return kind([value] * kind.count)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    value = _constant(x.type, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        value = emit_call(builder, "fmuladd", value, x, _constant(x.type, coefficient))
    return value


def _power(builder: Any, x: Any, ln_base: float) -> Any:
    """baseˣ = 2ⁿ·base^r, with n the integer nearest to x·log₂(base) and a Taylor series in r."""
    form, kind = _format(x), x.type
    integers = ir.VectorType(ir.IntType(form.bits), kind.count)
    to_base_two = ln_base / math.log(2)
    # The limits give the bit patterns of zero and of infinity for 2ⁿ. NaN passes through.
    x = emit_maximum(builder, _constant(kind, -form.bias / to_base_two), x)
    x = emit_minimum(builder, _constant(kind, (form.bias + 1) / to_base_two), x)
    # Adding this rounds to an integer, and leaves n + bias in the lowest bits.
    rounder = _constant(kind, 1.5 * 2.0**form.fraction_bits + form.bias)
    rounded = emit_call(builder, "fmuladd", x, _constant(kind, to_base_two), rounder)
    n = builder.fsub(rounded, rounder)
    for part in (1.0,) if to_base_two == 1 else (_LN2_HIGH, _LN2_LOW):
        x = emit_call(builder, "fmuladd", n, _constant(kind, -part), x)
    series = _polynomial(builder, x, [ln_base**k / math.factorial(k) for k in range(form.exp_degree + 1)])
    exponent = builder.shl(builder.bitcast(rounded, integers), _constant(integers, form.fraction_bits))
    return builder.fmul(series, builder.bitcast(exponent, kind))


def _log_near_one(builder: Any, excess: Any) -> Any:
    """ln(1 + u) = 2·artanh(s) with s = u / (2 + u), for 1 + u between √½ and √2."""
    s = builder.fdiv(excess, builder.fadd(excess, _constant(excess.type, 2.0)))
    terms = [2 / (2 * k + 1) for k in range(_format(excess).log_terms)]
    return builder.fmul(s, _polynomial(builder, builder.fmul(s, s), terms))


def _log1p(builder: Any, x: Any) -> Any:
    """With 1 + x = 2ⁿ·m and m near 1, ln(1 + x) = n·ln 2 + ln m; m − 1 is formed without rounding 1 + x."""
    form, kind = _format(x), x.type
    integers = ir.VectorType(ir.IntType(form.bits), kind.count)
    one, shift, bias = (
        _constant(kind, 1.0),
        _constant(integers, form.fraction_bits),
        _constant(integers, form.bias),
    )
    stretched = builder.fmul(builder.fadd(x, one), _constant(kind, math.sqrt(2)))
    n = builder.sub(builder.lshr(builder.bitcast(stretched, integers), shift), bias)
    scale = builder.bitcast(builder.shl(builder.sub(bias, n), shift), kind)
    excess = emit_call(builder, "fmuladd", x, scale, builder.fsub(scale, one))
    whole = builder.sitofp(n, kind)
    return emit_call(builder, "fmuladd", whole, _constant(kind, math.log(2)), _log_near_one(builder, excess))


@intrinsic
def exp(_: Any, x: Any) -> Any:
    """eˣ. Results at the edge of the type's range become zero or infinity."""
    return lanewise(lambda builder, register: _power(builder, register, 1.0), x)


@intrinsic
def exp2(_: Any, x: Any) -> Any:
    """2ˣ, which is a little cheaper than `exp`."""
    return lanewise(lambda builder, register: _power(builder, register, math.log(2)), x)


@intrinsic
def log1p(_: Any, x: Any) -> Any:
    """ln(1 + x), for finite x > −1."""
    return lanewise(_log1p, x)
