"""The sparse convolutions as Triton kernels. Arrays are contiguous, sums are float32, and no kernel uses
atomics, so results repeat."""

# mypy: disable-error-code="no-untyped-def"

import triton
import triton.language as tl

ROWS, WIDE = tl.constexpr(128), tl.constexpr(32)  # of a block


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


@triton.jit
def depthwise(x, table, weight, out, sources, height, width, TAPS: tl.constexpr):
    rows, columns = _span(tl.program_id(0), ROWS), _span(tl.program_id(1), WIDE)
    sums = tl.zeros((ROWS, WIDE), tl.float32)
    for tap in range(TAPS):
        values = _read(x, _sources(table, rows, height, tap, TAPS), columns, sources, width)
        sums += values.to(tl.float32) * tl.load(weight + tap * width + columns, columns < width, 0.0)[None, :]
    _write(out, rows, columns, height, width, sums)


@triton.jit
def depthwise_weight_gradient(x, table, gradient, out, sources, height, width, TAPS: tl.constexpr):
    """`out` is (blocks of rows, TAPS, width), for the caller to sum."""
    rows, columns = _span(tl.program_id(0), ROWS), _span(tl.program_id(1), WIDE)
    incoming = _read(gradient, rows, columns, height, width).to(tl.float32)
    for tap in range(TAPS):
        values = _read(x, _sources(table, rows, height, tap, TAPS), columns, sources, width)
        at = (tl.program_id(0).to(tl.int64) * TAPS + tap) * width + columns
        tl.store(out + at, tl.sum(values.to(tl.float32) * incoming, 0), columns < width)


@triton.jit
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


@triton.jit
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
