import numpy as np
import pytest

from trueband.metrics import conformal_rank


@pytest.mark.parametrize("kind", [float, np.float64, np.float32])
def test_rank_equals_whole_number_arithmetic_at_every_percentage(kind):
    for rows in range(120):
        for percent in range(1, 100):
            assert conformal_rank(rows, kind(percent / 100)) == -(-(rows + 1) * percent // 100)


def test_nine_rows_are_the_fewest_that_bound_ninety_percent():
    assert conformal_rank(9, 0.9) == 9
    assert conformal_rank(8, 0.9) == 9
