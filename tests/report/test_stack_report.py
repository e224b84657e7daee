from pathlib import Path

import numpy as np
import pandas as pd

from trueband.harness.results import read_result
from trueband.tasks.stack.report.findings import site_errors, spreads

SAMPLE = Path(__file__).with_name("stack_format_1.pkl")


def test_a_stored_result_gives_every_figure_and_a_page_where_names_stay_text(cli):
    assert cli("plot", SAMPLE, "--format", "svg").code == 0
    [folder] = Path("results/plots").iterdir()
    assert {path.stem for path in folder.glob("site/*.svg")} == {
        "base-learners",
        "meta-learners",
        "observed",
        "sites",
    }
    assert (folder / "schemes.svg").is_file()
    page, stack = (folder / "report.html").read_text(encoding="utf-8"), read_result(SAMPLE)["summary"][0]
    assert f"With sites held out, the stack has R² {stack['r2']:.2f}" in page
    assert "&lt;b&gt;$ridge$" in page
    assert "<b>$ridge$" not in page


def test_the_map_and_the_distributions_show_the_stored_predictions_errors():
    result = read_result(SAMPLE)
    panel, [case] = result["panel"], result["cases"]
    errors = pd.Series(case["predicted"] - panel["y"]).groupby(panel["site"])
    np.testing.assert_allclose(site_errors(result, case).bias, errors.mean())
    np.testing.assert_allclose(
        site_errors(result, case).rmse, errors.apply(lambda each: np.mean(each**2) ** 0.5)
    )
    found = spreads(case, "mae")
    np.testing.assert_allclose(found["all base"], np.abs(case["base"].T - panel["y"]).mean(axis=2).T.ravel())
    np.testing.assert_allclose(found["meta"], np.abs(case["meta"].T - panel["y"]).mean(axis=1))
