import numba
import numpy as np

from trueband.compiled import fields
from trueband.support.vectors import load, store, total


def test_vector_arithmetic_equals_numpys():
    @numba.njit
    def compute(records):
        a, b = load(records[0].rows, 0), load(records[0].rows, 1)
        store(records[0].rows, 2, max(a * b - 0.5, a / b) + (b > a) * min(2.0, b + a))
        return total(a)

    records = np.zeros(1, fields(rows=(float, (3, 12))))
    a, b = records["rows"][0, :2] = np.random.default_rng(0).normal(size=(2, 12))
    np.testing.assert_allclose(compute(records), a.sum())
    np.testing.assert_allclose(
        records["rows"][0, 2], np.maximum(a * b - 0.5, a / b) + (b > a) * np.minimum(2, b + a)
    )
