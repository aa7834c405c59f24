"""The sparse convolutions and the two-layer mix as Triton kernels. Arrays are contiguous, sums are float32, and no
kernel uses atomics, so results repeat."""

# mypy: disable-error-code="no-untyped-def"

import triton
import triton.language as tl

from protopoint.ops.plain import NORM_EPSILON

ROWS, MIX_ROWS, WIDE = tl.constexpr(128), tl.constexpr(32), tl.constexpr(32)  # of a block
_EPSILON = tl.constexpr(NORM_EPSILON)
launched = triton.jit(do_not_specialize=["sources", "height"])  # or each number of rows might be compiled for


@triton.jit
def _span(block, size: tl.constexpr):
    return block.to(tl.int64) * size + tl.arange(0, size)


@triton.jit
def _read(array, rows, columns, height, width):
    """array[rows, columns], with 0 outside it: a table's -1 reads as an empty row."""
    inside = ((rows >= 0) & (rows < height))[:, None] & (columns < width)[None, :]
    return tl.load(array + rows[:, None] * width + columns[None, :], mask=inside, other=0.0)


@triton.jit
def _write(array, rows, columns, height, width, values):
    inside = (rows < height)[:, None] & (columns < width)[None, :]
    tl.store(array + rows[:, None] * width + columns[None, :], values, mask=inside)


@triton.jit
def _sources(table, rows, height, tap, TAPS: tl.constexpr):
    return tl.load(table + rows * TAPS + tap, mask=rows < height, other=-1).to(tl.int64)


@launched
def depthwise(x, table, weight, out, sources, height, width, TAPS: tl.constexpr):
    rows, columns = _span(tl.program_id(0), ROWS), _span(tl.program_id(1), WIDE)
    sums = tl.zeros((ROWS, WIDE), tl.float32)
    for tap in range(TAPS):
        values = _read(x, _sources(table, rows, height, tap, TAPS), columns, sources, width)
        sums += values.to(tl.float32) * tl.load(weight + tap * width + columns, columns < width, 0.0)[None, :]
    _write(out, rows, columns, height, width, sums)


@launched
def depthwise_weight_gradient(x, table, gradient, out, sources, height, width, TAPS: tl.constexpr):
    """`out` is (blocks of rows, TAPS, width), for the caller to sum."""
    rows, columns = _span(tl.program_id(0), ROWS), _span(tl.program_id(1), WIDE)
    incoming = _read(gradient, rows, columns, height, width).to(tl.float32)
    for tap in range(TAPS):
        values = _read(x, _sources(table, rows, height, tap, TAPS), columns, sources, width)
        at = (tl.program_id(0).to(tl.int64) * TAPS + tap) * width + columns
        tl.store(out + at, tl.sum(values.to(tl.float32) * incoming, 0), columns < width)


@launched
def full(x, table, weight, out, sources, height, outputs, INPUTS: tl.constexpr, TAPS: tl.constexpr):
    rows, columns = _span(tl.program_id(0), ROWS), _span(tl.program_id(1), WIDE)
    sums = tl.zeros((ROWS, WIDE), tl.float32)
    for tap in range(TAPS):
        under = _sources(table, rows, height, tap, TAPS)
        if tl.max(under) >= 0:
            for first in range(0, INPUTS, WIDE):
                inner = first + tl.arange(0, WIDE)
                matrix = _read(weight + tap * INPUTS * outputs, inner, columns, INPUTS, outputs)
                sums += tl.dot(_read(x, under, inner, sources, INPUTS), matrix, input_precision="ieee")
    _write(out, rows, columns, height, outputs, sums)


@launched
def full_weight_gradient(x, table, gradient, out, sources, height, outputs, INPUTS: tl.constexpr, TAPS: tl.constexpr):
    """`out` is (parts, TAPS, INPUTS, outputs), for the caller to sum. Parts take blocks in turn."""
    part, tap = tl.program_id(0) // TAPS, tl.program_id(0) % TAPS
    inner, columns = _span(tl.program_id(1), WIDE), _span(tl.program_id(2), WIDE)
    sums, block = tl.zeros((WIDE, WIDE), tl.float32), part
    while block * ROWS < height:
        rows = _span(block, ROWS)
        values = _read(x, _sources(table, rows, height, tap, TAPS), inner, sources, INPUTS)
        sums += tl.dot(tl.trans(values), _read(gradient, rows, columns, height, outputs), input_precision="ieee")
        block += tl.num_programs(0) // TAPS
    _write(out + tl.program_id(0).to(tl.int64) * INPUTS * outputs, inner, columns, INPUTS, outputs, sums)


# The mix. SPAN is a power of two that holds its inputs and its outputs; products are of the type FACTOR.
# Float32 factors are multiplied as three TF32 products, which is about as exact as float32 itself.


@triton.jit
def _normalise(values, width):
    gain = tl.rsqrt(tl.sum(values * values, 1) / width + _EPSILON)[:, None]
    return values * gain, gain


@triton.jit
def _normalised(x, rows, height, width, SPAN: tl.constexpr):
    return _normalise(_read(x, rows, tl.arange(0, SPAN), height, width), width)


@triton.jit
def _layers(w1, b1, w2, units, width, hidden, outputs, SPAN: tl.constexpr, FACTOR: tl.constexpr):
    """The weights of some hidden units."""
    columns = tl.arange(0, SPAN)
    widen, narrow = _read(w1, columns, units, width, hidden), _read(w2, units, columns, hidden, outputs)
    return widen.to(FACTOR), tl.load(b1 + units, units < hidden, 0.0)[None, :], narrow.to(FACTOR)


@triton.jit
def _mixed(values, w1, b1, w2, sums, width, hidden, outputs, SPAN: tl.constexpr, FACTOR: tl.constexpr):
    normal = _normalise(values, width)[0].to(FACTOR)
    for first in range(0, hidden, WIDE):
        widen, bias, narrow = _layers(w1, b1, w2, first + tl.arange(0, WIDE), width, hidden, outputs, SPAN, FACTOR)
        active = tl.maximum(tl.dot(normal, widen, input_precision="tf32x3") + bias, 0.0)
        sums += tl.dot(active.to(FACTOR), narrow, input_precision="tf32x3")
    return sums


@launched
def mlp(x, w1, b1, w2, start, out, height, width, hidden, outputs, starts, SPAN: tl.constexpr, FACTOR: tl.constexpr):
    """`starts` is 1 where `start` has a row for each output, and 0 where it has one for all."""
    rows, columns = _span(tl.program_id(0), MIX_ROWS), tl.arange(0, SPAN)
    values, sums = _read(x, rows, columns, height, width), _read(start, rows * starts, columns, height, outputs)
    sums = _mixed(values, w1, b1, w2, sums, width, hidden, outputs, SPAN, FACTOR)
    _write(out, rows, columns, height, outputs, sums)


@launched
def block(x, table, weight, w1, b1, w2, out, height, width, hidden, TAPS: tl.constexpr, SPAN: tl.constexpr):
    """x + mlp(depthwise(x)) in float32, with nothing written to memory between them."""
    rows, columns = _span(tl.program_id(0), MIX_ROWS), tl.arange(0, SPAN)
    gathered = tl.zeros((MIX_ROWS, SPAN), tl.float32)
    for tap in range(TAPS):
        values = _read(x, _sources(table, rows, height, tap, TAPS), columns, height, width)
        gathered += values * tl.load(weight + tap * width + columns, columns < width, 0.0)[None, :]
    own = _read(x, rows, columns, height, width)
    sums = _mixed(gathered, w1, b1, w2, own, width, hidden, width, SPAN, tl.float32)
    _write(out, rows, columns, height, width, sums)


@launched
def mlp_gradient(
    x, w1, b1, w2, gradient, out, height, width, hidden, outputs, SPAN: tl.constexpr, FACTOR: tl.constexpr
):
    rows, columns = _span(tl.program_id(0), MIX_ROWS), tl.arange(0, SPAN)
    normal, gain = _normalised(x, rows, height, width, SPAN)
    incoming, sums = _read(gradient, rows, columns, height, outputs).to(FACTOR), tl.zeros_like(normal)
    for first in range(0, hidden, WIDE):
        widen, bias, narrow = _layers(w1, b1, w2, first + tl.arange(0, WIDE), width, hidden, outputs, SPAN, FACTOR)
        d_units = tl.where(tl.dot(normal.to(FACTOR), widen) + bias > 0, tl.dot(incoming, tl.trans(narrow)), 0.0)
        sums += tl.dot(d_units.to(FACTOR), tl.trans(widen))
    _write(out, rows, columns, height, width, gain * (sums - normal * tl.sum(sums * normal, 1)[:, None] / width))


@launched
def mlp_weight_gradient(
    x, w1, b1, w2, gradient, out, height, width, hidden, outputs, SPAN: tl.constexpr, FACTOR: tl.constexpr
):
    """`out` has w1's, b1's and w2's in a row for each part, for the caller to sum. Parts take blocks in turn."""
    block, units, columns = tl.program_id(0), _span(tl.program_id(1), WIDE), tl.arange(0, SPAN)
    out += block.to(tl.int64) * hidden * (width + 1 + outputs)
    widen, bias, narrow = _layers(w1, b1, w2, units, width, hidden, outputs, SPAN, FACTOR)
    d_w1, d_w2 = tl.zeros((SPAN, WIDE), tl.float32), tl.zeros((WIDE, SPAN), tl.float32)
    d_b1 = tl.zeros((WIDE,), tl.float32)
    while block * MIX_ROWS < height:
        rows = _span(block, MIX_ROWS)
        normal = _normalised(x, rows, height, width, SPAN)[0].to(FACTOR)
        incoming = _read(gradient, rows, columns, height, outputs).to(FACTOR)
        active = tl.maximum(tl.dot(normal, widen) + bias, 0.0)
        d_units = tl.where(active > 0, tl.dot(incoming, tl.trans(narrow)), 0.0)
        d_w1 += tl.dot(tl.trans(normal), d_units.to(FACTOR))
        d_b1 += tl.sum(d_units, 0)
        d_w2 += tl.dot(tl.trans(active.to(FACTOR)), incoming)
        block += tl.num_programs(0)
    _write(out, columns, units, width, hidden, d_w1)
    tl.store(out + width * hidden + units, d_b1, units < hidden)
    _write(out + (width + 1) * hidden, units, columns, hidden, outputs, d_w2)
