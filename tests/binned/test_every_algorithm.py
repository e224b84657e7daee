import tracemalloc

import numpy as np
import pytest

from trueband.binned import BinnedCalibrator, LevelWarning, get_calibrated_pis, prepare_bins_and_centers
from trueband.metrics import covered


@pytest.mark.parametrize(
    ("algorithm", "rows", "splits"),
    [("empirical", 20, 1000), ("blend", 20, 1000), ("blend", 200, 100), ("density", 100, 100)],
)
def test_mean_coverage_over_random_splits_is_the_level(network, algorithm, rows, splits):
    net, random, coverages = network(rows + 200), np.random.default_rng(1), []
    for _ in range(splits):
        validation, test = np.split(random.permutation(rows + 200), [rows])
        ends = net.fit(algorithm, rows=validation).predict_sets(net.logits[test])
        coverages.append(covered(net.labels[test, None], *ends).any(axis=1).mean())
    error = 3 * np.std(coverages) / np.sqrt(splits)
    assert 0.9 - error <= np.mean(coverages) <= 0.91 + error


def test_eight_rows_give_the_whole_support_at_ninety_percent_and_nine_a_bound(network, algorithm):
    net = network(50, bins=40)
    for support, whole in [(None, (-np.inf, np.inf)), ((-1, 2), (-1, 2))]:
        with pytest.warns(LevelWarning, match="at least 9 validation rows"):
            calibrator = net.fit(algorithm, rows=slice(8), support=support)
        assert set(zip(*calibrator.predict(net.logits), strict=True)) == {whole}
        assert calibrator.choices[0].coverage_range == (1, 1)
    assert np.isfinite(net.fit(algorithm, rows=slice(9)).predict(net.logits)).mean() > 0.5


def test_the_reported_range_is_that_of_the_largest_of_nine_uniform_numbers(network):
    (choice,) = network(9).fit("empirical").choices
    assert choice.coverage_range == pytest.approx((0.025 ** (1 / 9), 0.975 ** (1 / 9)))


def test_a_higher_level_contains_a_lower_in_any_order(network, algorithm):
    net = network()
    lower, upper = net.fit(algorithm, [0.95, 0.8, 0.81, 0.975]).predict(net.logits)
    assert lower.shape == upper.shape == (4, 600)
    rising = [1, 2, 0, 3]
    assert (lower[rising][1:] <= lower[rising][:-1]).all() and (upper[rising][1:] >= upper[rising][:-1]).all()
    np.testing.assert_allclose([lower[1], upper[1]], net.fit(algorithm, 0.8).predict(net.logits))


def test_a_level_of_97_5_is_not_rounded(network):
    assert network(999).fit("empirical", np.float32(0.975)).choices[0].hits == 975


@pytest.mark.parametrize(("scale", "shift"), [(1e9, 0), (1e-9, 0), (1, 1e9)])
def test_bounds_scale_and_shift_with_the_labels(network, algorithm, scale, shift):
    net = network()
    moved = net._make([net.logits, *(scale * values + shift for values in net[1:])])
    found = (np.array(moved.fit(algorithm).predict(net.logits)) - shift) / scale
    np.testing.assert_allclose(found, net.fit(algorithm).predict(net.logits), atol=1e-4 if shift else 1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("factor", [30, 1e-3])
def test_far_too_sharp_or_flat_logits_give_tight_intervals_at_the_level(network, algorithm, factor):
    net = network(3000)
    net = net._replace(logits=net.logits * factor)
    calibrator = net.fit(algorithm, rows=slice(2000), support=(-0.5, 1.5))
    (found,) = calibrator.assess(net.logits[2000:], net.labels[2000:])
    assert 0.87 < found["coverage"] < 0.93
    # A flat softmax has its mean in the middle, and only a temperature can move it from there.
    assert found["mean_width"] < (0.7 if algorithm == "empirical" and factor < 1 else 0.45)


def test_a_support_closes_the_open_ends_that_assess_reports(network, algorithm):
    net = network()
    net = net._replace(labels=net.labels.clip(0.1, 0.9))
    finite_edges = net._replace(edges=net.edges.clip(0, 1))
    assert np.isfinite(finite_edges.fit(algorithm, 0.98).predict(net.logits)).all()
    bounds = net.fit(algorithm, 0.98, support=(0.1, 0.9)).predict(net.logits)
    assert (np.min(bounds), np.max(bounds)) == (0.1, 0.9)
    open_ended = net.fit(algorithm, 0.98)
    share = np.isinf(open_ended.predict(net.logits)).any(axis=0).mean()
    assert open_ended.assess(net.logits, net.labels)[0]["infinite_share"] == share
    assert (share > 0) == (algorithm in ("temperature", "empirical"))


@pytest.mark.filterwarnings("ignore::trueband.binned.LevelWarning")
@pytest.mark.parametrize("rows", [30, 100, 400])
@pytest.mark.parametrize("label", [0.1, 0.3, 1 / 3, 0.777])
def test_identical_rows_are_all_covered(network, algorithm, rows, label):
    net = network(1)
    net = net._replace(logits=net.logits.repeat(rows, axis=0), labels=np.full(rows, label))
    assert covered(label, *net.fit(algorithm).predict(net.logits[:3])).all()


def test_one_huge_label_leaves_the_intervals_about_as_they_were(network, algorithm):
    net = network(1000)
    spiked = net._replace(labels=np.where(np.arange(1000) % 333, net.labels, 800))
    clean, found = (
        np.median(np.diff(each.fit(algorithm).predict(net.logits), axis=0)) for each in (net, spiked)
    )
    assert found == pytest.approx(clean, rel=0.1)


def test_a_rows_interval_does_not_depend_on_its_batch(network, algorithm):
    net = network(5100)
    calibrator = net.fit(algorithm, rows=slice(500))
    together = np.array(calibrator.predict(net.logits))
    np.testing.assert_allclose(calibrator.predict(net.logits[-1:]), together[:, -1:], rtol=1e-12)
    assert np.shape(calibrator.predict(net.logits[:0])) == (2, 0)


def test_extra_memory_is_less_than_both_sets_of_float32_logits_and_inputs_are_untouched(network, algorithm):
    logits, labels, edges, centers = network(20_000, bins=100)
    logits = logits.astype(np.float32)
    for array in (logits, labels, edges, centers):
        array.flags.writeable = False
    tracemalloc.start()
    get_calibrated_pis(algorithm, 0.9, logits, labels, logits, edges, centers)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * logits.nbytes


def test_the_default_is_blend_at_ninety_percent(network):
    net = network()
    found = BinnedCalibrator(net.edges, net.centers).fit(net.logits, net.labels).predict(net.logits)
    np.testing.assert_array_equal(found, net.fit("blend", 0.9).predict(net.logits))


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::trueband.binned.LevelWarning")
@pytest.mark.parametrize("seed", range(25))
def test_odd_networks_give_ordered_ends_and_reach_the_level(algorithm, seed):
    random = np.random.default_rng(seed)
    rows, bins = random.choice([12, 70, 300]), random.choice([2, 3, 17])
    logits = random.normal(size=(rows, bins)).round() * random.choice([0, 1e-6, 1, 1e6])
    logits[:, 1:][random.random((rows, bins - 1)) < random.choice([0, 0.5, 1])] = -np.inf
    labels = random.uniform(-1, 2, rows).round(random.choice([0, 6])).clip(0, None)
    edges, centers = prepare_bins_and_centers(0, 1, bins)
    calibrator = BinnedCalibrator(edges, centers, 0.8, algorithm, support=(0, None)).fit(logits, labels)
    lower, upper = calibrator.predict(logits)
    assert (lower >= 0).all() and (lower <= upper).all()
    assert (
        covered(labels, lower, upper).sum() >= calibrator.choices[0].hits >= 0.8 * calibrator.choices[0].rows
    )
