import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from trueband.binned import BinnedCalibrator, LevelWarning, prepare_bins_and_centers
from trueband.metrics import interval_score


@pytest.mark.parametrize("sharpness", [0.2, 1, 5])
def test_two_modes_get_two_pieces_near_the_least_width(sharpness):
    random = np.random.default_rng(0)
    edges, centers = prepare_bins_and_centers(-8, 8, 60)
    shifts = random.uniform(-1, 1, 4000)
    labels = random.normal(shifts + random.choice([-5, 5], 4000), 0.5)
    logits = sharpness * norm.logpdf(np.abs(centers - shifts[:, None]), 5, 0.5)
    calibrator = BinnedCalibrator(edges, centers, 0.9, "density").fit(logits[:2000], labels[:2000])
    lower, upper = calibrator.predict_sets(logits[2000:])
    coverage = ((lower <= labels[2000:, None]) & (labels[2000:, None] <= upper)).any(axis=1).mean()
    assert lower.shape == (2000, 2) and coverage == pytest.approx(0.9, abs=0.025)
    (found,) = calibrator.assess(logits[2000:], labels[2000:])
    assert found["coverage"] == coverage
    assert found["mean_width"] == pytest.approx(2 * norm.ppf(0.95), rel=0.1)
    np.testing.assert_array_equal(calibrator.predict(logits[2000:]), [lower[:, 0], upper[:, 1]])


def test_sets_on_uneven_bins_equal_those_gathered_bin_by_bin():
    random = np.random.default_rng(0)
    edges = np.cumsum(random.uniform(0.1, 1, 9))
    centers, logits = (edges[1:] + edges[:-1]) / 2, random.normal(0, 2, (50, 8))
    calibrator = BinnedCalibrator(edges, centers, [0.3, 0.6], "density").fit(
        logits, random.choice(centers, 50)
    )
    for choice, lowers, uppers in zip(calibrator.choices, *calibrator.predict_sets(logits), strict=True):
        for masses, lower, upper in zip(softmax(logits, axis=1), lowers, uppers, strict=True):
            left_out = list(np.argsort(masses / np.diff(edges)))
            while masses[left_out].sum() >= choice.rule.tail * (1 - 1e-9):
                left_out.pop()
            inside = ((lower <= centers[:, None]) & (centers[:, None] <= upper)).any(axis=1)
            assert np.flatnonzero(~inside).tolist() == sorted(left_out)


def test_labels_far_beyond_the_bins_give_the_whole_support(network):
    net = network(50)
    with pytest.warns(LevelWarning, match="no mass"):
        calibrator = net._replace(labels=net.labels + 5).fit("density")
    assert np.ravel(calibrator.predict_sets(net.logits[0])).tolist() == [-np.inf, np.inf]


def test_an_interval_is_a_set_of_one_piece_with_its_interval_score(network):
    net = network()
    calibrator = net.fit("blend")
    ends = np.array(calibrator.predict(net.logits))
    np.testing.assert_array_equal(calibrator.predict_sets(net.logits), ends[..., None])
    (found,) = calibrator.assess(net.logits, net.labels)
    assert found["interval_score"] == pytest.approx(interval_score(net.labels, *ends, 0.1).mean())
