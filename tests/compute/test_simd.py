import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from leastwise.compute import simd, simd_math, simd_reduce
from leastwise.compute.kernel import kernel
from leastwise.compute.product import TILE_ROWS, TILE_WIDTH, dot_tile, pack_panels, panel_size

BOTH = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@kernel
def transcendental(x, out):
    for at in range(0, len(x), simd.lanes(x)):
        values = simd.load(x, at)
        simd.store(out[0], at, simd_math.exp(values))
        simd.store(out[1], at, simd_math.exp2(values))
        simd.store(out[2], at, simd_math.log1p(simd.absolute(values)))


@BOTH
def test_exp_and_log_are_accurate_to_a_few_roundings(dtype):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-80, 80, 4096), rng.normal(size=4096) * 10 ** rng.uniform(-20, 0, 4096)])
    x, out = x.astype(dtype), np.empty((3, len(x)), dtype)
    transcendental(x, out)
    exact = x.astype(np.longdouble)
    assert_allclose(out, [np.exp(exact), np.exp2(exact), np.log1p(abs(exact))], rtol=4 * np.finfo(dtype).eps)


@BOTH
def test_exp_at_the_ends_of_the_range(dtype):
    x, out = np.resize(np.array([-np.inf, -1e30, 0, 1e30, np.nan], dtype), 16), np.empty((3, 16), dtype)
    transcendental(x, out)
    assert_array_equal(out[:2, :5], [[0, 0, 1, np.inf, np.nan]] * 2)


@kernel
def broadcast_and_reduce(x, column, out):
    tile = simd.load_tile(x, 0, x.shape[1], 3, 2)
    tile = (tile - simd.spread(column, 0, 1, 3)) * 0.5 + simd_reduce.sum_down(tile)
    simd.store_tile(out, 0, out.shape[1], simd.where_less(tile, 0.0, 0.0, tile))
    return (
        simd_reduce.total(tile),
        simd_reduce.smallest(simd_reduce.min_across(tile)),
        simd_reduce.below(tile, 0.0),
    )


@BOTH
def test_tiles_broadcast_and_reduce_as_numpy_does(dtype):
    x = np.random.default_rng(1).integers(-9, 9, (3, 2 * simd.VECTOR_BYTES // dtype().itemsize)).astype(dtype)
    column, out = np.array([1, -2, 3], dtype), np.empty_like(x)
    total, smallest, mask = broadcast_and_reduce(x, column, out)
    expected = (x - column[:, None]) / 2 + x.sum(axis=0)
    assert_array_equal(out, np.maximum(expected, 0))
    assert (total, smallest) == (expected.sum(), expected.min())
    assert mask == sum(1 << int(lane) for lane in np.flatnonzero((expected < 0).any(axis=0)))


@kernel
def all_dot_products(queries, panels, out):
    for block in range(len(panels)):
        for first in range(0, len(queries), TILE_ROWS):
            tile = dot_tile(simd.zeros(panels, TILE_ROWS, TILE_WIDTH), queries, first, panels, block)
            simd.store_tile(out, first * out.shape[1] + block * panels.shape[2], out.shape[1], tile)


@BOTH
@pytest.mark.parametrize("count", [1, 64, 150])
def test_tiled_product_equals_the_plain_one(dtype, count):
    rng = np.random.default_rng(2)
    queries, points = (rng.integers(-9, 9, (n, 7)).astype(dtype) for n in (2 * TILE_ROWS, count))
    panels = pack_panels(points, dtype)
    out = np.empty((len(queries), len(panels) * panel_size(dtype)), dtype)
    all_dot_products(queries, panels, out)
    assert_array_equal(out[:, :count], queries @ points.T)
    assert not out[:, count:].any()
