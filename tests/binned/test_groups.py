import numpy as np
import pandas as pd
import pytest

from trueband import InputError
from trueband.binned import BinnedCalibrator, LevelWarning


def fit(net, groups, algorithm="blend", level=0.9, rows=slice(None)):
    calibrator = BinnedCalibrator(net.edges, net.centers, level, algorithm)
    return calibrator.fit(net.logits[rows], net.labels[rows], groups=groups)


def test_a_noisy_group_is_covered_only_with_groups(network, algorithm):
    net, random = network(3000, bins=40), np.random.default_rng(1)
    groups = np.where(np.arange(3000) % 4, "calm", "noisy")
    net.labels[::4] += random.normal(0, 0.1, 750)
    found = []
    for _ in range(10):
        validation, test = np.split(random.permutation(3000), [800])
        for given in (groups[validation], None):
            calibrator = fit(net, given, algorithm, 0.8, validation)
            rows = calibrator.assess(net.logits[test], net.labels[test], groups=groups[test])
            found += [row | {"grouped": given is not None} for row in rows]
    coverage = pd.DataFrame(found).groupby(["grouped", "group"]).coverage.mean()
    assert coverage[True].tolist() == pytest.approx([0.8, 0.8], abs=0.03)
    assert coverage[False]["noisy"] < 0.7


@pytest.mark.parametrize("form", [list, pd.Categorical, pd.DataFrame, lambda names: names.astype(float)])
def test_each_group_equals_its_solo_run(network, algorithm, form):
    net, groups = network(), np.arange(600) % 3
    calibrator = fit(net, form(groups), algorithm, [0.5, 0.9])
    solo = net.fit(algorithm, [0.5, 0.9], groups == 2).predict(net.logits[2::3])
    np.testing.assert_allclose(np.array(calibrator.predict(net.logits, groups=groups))[..., 2::3], solo)
    np.testing.assert_allclose(calibrator.predict(net.logits[2::3], groups=2), solo)


def test_a_group_with_too_few_rows_gets_the_whole_support_and_is_named(network):
    net = network()
    with pytest.warns(LevelWarning, match="Group 'rare': Level 0.9 needs at least 9 validation rows, not 5"):
        calibrator = fit(net, ["rare"] * 5 + ["usual"] * 595)
    lower, _ = calibrator.predict(net.logits[:2], groups=["usual", "rare"])
    assert np.isfinite(lower).tolist() == [True, False]


@pytest.mark.parametrize(
    ("fitted", "asked", "message"),
    [
        (1, None, "both when you fit and when you predict"),
        (None, 1, "both when you fit and when you predict"),
        (1, "1", "The group '1' had no validation rows. Groups that had some: 1"),
        (1, [1, 1, 1], "one group for each of 2 rows"),
        ("a", ["a", np.nan], r"groups\[1\] is nan"),
        ("a", ["a", None], r"groups\[1\] is None"),
    ],
)
def test_bad_groups_are_refused_with_their_cause(network, fitted, asked, message):
    net = network(50)
    with pytest.raises(InputError, match=message):
        fit(net, fitted).predict(net.logits[:2], groups=asked)
