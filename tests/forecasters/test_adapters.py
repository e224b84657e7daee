"""Each adapter against its library called directly."""

from importlib.util import find_spec

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import trueband as tb
from trueband.forecasters.pretrained import interpolation
from trueband.support import libraries

Y = 50 + np.random.default_rng(0).normal(size=60).cumsum()
SEASONAL = 105 + np.tile([9.0, -4, 0, 3, -8], 12) + np.random.default_rng(1).normal(0, 0.5, 60)


def needs(*packages):
    return pytest.mark.skipif(not all(map(find_spec, packages)), reason=f"needs {' and '.join(packages)}")


def backtest(name, y=Y, **settings):
    return tb.find_forecaster(name).backtest(y, **settings)


@pytest.mark.parametrize("ahead", [1, 3])
def test_statsmodels_keeps_its_parameters_between_refits_and_takes_new_values(ahead):
    from statsmodels.tsa.arima.model import ARIMA

    settings = {"order": [1, 1, 0], "refit_every": 20, "ahead": ahead}
    fitted = ARIMA(Y[:50], order=(1, 1, 0)).fit()
    expected = fitted.apply(Y[:55]).get_forecast(ahead)
    assert backtest("statsmodels.ARIMA", **settings)[54 + ahead] == pytest.approx(expected.predicted_mean[-1])
    band = backtest("statsmodels.ARIMA", **settings, quantiles=[0.1, 0.9])
    assert_allclose(band[54 + ahead], expected.conf_int(alpha=0.2)[-1])


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("ETSModel", {}),
        ("SARIMAX", {"order": [0, 1, 1]}),
        ("STLForecast", {"model": "ARIMA", "model_kwargs": {"order": [0, 1, 0]}}),
        ("ThetaModel", {}),
        ("UnobservedComponents", {"level": "llevel"}),
    ],
)
def test_statsmodels_quantiles_lie_around_the_point_forecast(model, settings):
    settings = {"min_history": 57, "refit_every": 9, "seasonal_period": 4, **settings}
    points = backtest(f"statsmodels.{model}", **settings)[57:]
    lower, upper = backtest(f"statsmodels.{model}", **settings, quantiles=[0.16, 0.84])[57:].T
    assert_allclose((lower + upper) / 2, points)
    assert ((upper - lower > 1) & (upper - lower < 5)).all()  # The steps have deviation 1.


def statsmodels_band(model, settings, steps):
    """The model's own 80% band, so many steps after the 57th value."""
    import pandas as pd
    from statsmodels.tsa import api
    from statsmodels.tsa.forecasting.theta import ThetaModel

    kinds = vars(api) | {"ThetaModel": ThetaModel}
    inner = {"model": kinds[settings["model"]]} if "model" in settings else {}
    fitted = kinds[model](pd.Series(Y[:57]), **settings | inner).fit()
    if model == "ThetaModel":
        return fitted.prediction_intervals(steps, alpha=0.2).to_numpy()[-1]
    prediction = fitted.get_prediction(57, 56 + steps)
    return np.asarray((prediction.pred_int if model == "ETSModel" else prediction.conf_int)(alpha=0.2))[-1]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("ahead", [1, 3])
@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("AutoReg", {"lags": 2}),
        ("ETSModel", {}),
        ("SARIMAX", {"order": [0, 1, 1]}),
        ("STLForecast", {"model": "ARIMA", "period": 4, "model_kwargs": {"order": [0, 1, 0]}}),
        ("STLForecast", {"model": "ETSModel", "period": 4}),
        ("ThetaModel", {"period": 4}),
        ("UnobservedComponents", {"level": "llevel"}),
    ],
)
def test_statsmodels_bands_equal_its_own(model, settings, ahead):
    shared = {"min_history": 57, "refit_every": 9, "ahead": ahead, "quantiles": [0.1, 0.9]}
    band = backtest(f"statsmodels.{model}", **shared, **settings)[56 + ahead]
    assert_allclose(band, statsmodels_band(model, settings, ahead))


@pytest.mark.parametrize("ahead", [1, 3])
def test_simulated_ets_bands_are_seeded_and_near_its_own(ahead):
    settings = {"error": "mul", "min_history": 57, "refit_every": 9, "ahead": ahead, "quantiles": [0.1, 0.9]}
    bands = backtest("statsmodels.ETSModel", **settings)
    assert_array_equal(bands, backtest("statsmodels.ETSModel", **settings))
    own = statsmodels_band("ETSModel", {"error": "mul"}, ahead)
    assert_allclose(bands[56 + ahead], own, atol=0.2 * np.ptp(own))  # Its own is not seeded.


@pytest.mark.parametrize("inner", ["Holt", "ThetaModel"])
def test_stl_works_over_models_that_need_a_default(inner):
    forecasts = backtest("statsmodels.STLForecast", SEASONAL, model=inner, seasonal_period=5, min_history=59)
    assert forecasts[59] == pytest.approx(SEASONAL[59], abs=2)


@pytest.mark.parametrize("model", ["ExponentialSmoothing", "Holt", "SimpleExpSmoothing"])
def test_a_model_that_takes_no_new_values_forecasts_on_from_its_last_fit(model):
    from statsmodels.tsa import holtwinters

    built = getattr(holtwinters, model)(Y[:30], initialization_method="estimated")
    forecasts = backtest(f"statsmodels.{model}", refit_every=99, smoothing_level=0.5)
    assert_allclose(forecasts[30:], built.fit(smoothing_level=0.5).forecast(30))


@needs("darts")
@pytest.mark.parametrize(("ahead", "refit_every"), [(1, 1), (3, 7)])
def test_darts_equals_its_own_historical_forecasts(ahead, refit_every):
    from darts import TimeSeries
    from darts.models import LinearRegressionModel

    expected = LinearRegressionModel(lags=3, output_chunk_length=ahead).historical_forecasts(
        TimeSeries.from_values(Y), start=30, forecast_horizon=ahead, retrain=refit_every
    )
    forecasts = backtest("darts.linearregressionmodel", lags=3, ahead=ahead, refit_every=refit_every)
    assert_allclose(forecasts[29 + ahead :], expected.values()[:, 0])


def darts_fit(model, y, **settings):
    import darts.models

    return getattr(darts.models, model)(**settings).fit(darts.TimeSeries.from_values(y))


@needs("darts")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("ahead", [1, 2, 3])
def test_darts_arima_has_the_band_of_the_statsmodels_fit_beneath_it(ahead):
    bands = backtest("darts.ARIMA", p=1, ahead=ahead, refit_every=99, quantiles=[0.1, 0.9])
    fitted = darts_fit("ARIMA", Y[:30], p=1).model
    for length in (30, 45):
        own = fitted.apply(Y[:length]).get_forecast(ahead).conf_int(alpha=0.2)[-1]
        assert_allclose(bands[length - 1 + ahead], own)


@needs("darts")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("ahead", [1, 3])
@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("ExponentialSmoothing", {"seasonal": None}),
        ("KalmanForecaster", {}),
        ("LinearRegressionModel", {"lags": 2, "likelihood": "quantile", "output_chunk_length": 3}),
        pytest.param("AutoETS", {}, marks=needs("statsforecast")),
    ],
)
def test_darts_bands_are_near_those_of_many_more_of_its_draws(model, settings, ahead):
    shared = {"min_history": 57, "refit_every": 9, "ahead": ahead, "quantiles": [0.1, 0.9]}
    draws = darts_fit(model, Y[:57], random_state=1, **settings).predict(ahead, num_samples=5000)
    own = np.quantile(draws.all_values()[-1], [0.1, 0.9])
    assert_allclose(
        backtest(f"darts.{model}", **shared, **settings)[56 + ahead], own, atol=0.15 * np.ptp(own)
    )


@needs("darts", "prophet")
def test_prophet_bands_are_near_its_own():
    import pandas as pd
    from prophet import Prophet

    days = pd.DataFrame({"ds": pd.date_range("2000-01-01", periods=60), "y": Y})
    own = Prophet(uncertainty_samples=5000).fit(days[:59]).predict(days[59:])[["yhat_lower", "yhat_upper"]]
    band = backtest("prophet", min_history=59, quantiles=[0.1, 0.9])[59:]
    assert_allclose(band, own, atol=0.15 * np.ptp(own.to_numpy()))


@needs("darts")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "season"),
    [
        ("NaiveSeasonal", {"K": 10}),
        ("Theta", {"seasonality_period": 10}),
        ("FourTheta", {"seasonality_period": 10}),
        ("ExponentialSmoothing", {"seasonal_periods": 10}),
        pytest.param("AutoTheta", {"season_length": 10}, marks=needs("statsforecast")),
        pytest.param("AutoCES", {"season_length": 10}, marks=needs("statsforecast")),
    ],
)
def test_the_season_reaches_darts_under_each_of_its_names(model, season):
    forecasts = backtest(f"darts.{model}", SEASONAL, seasonal_period=10, min_history=55, refit_every=9)
    own = darts_fit(model, SEASONAL[:55], **season).predict(5).values()[:, 0]
    assert_allclose(forecasts[55:], own, atol=0.3 if model == "AutoTheta" else 0)  # It takes new values.


@needs("darts")
@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("NaiveSeasonal", {"seasonal_period": 3, "K": 5}),
        pytest.param("GlobalNaiveSeasonal", {"seasonal_period": 5}, marks=needs("torch")),
        pytest.param(
            "StatsForecastModel",
            {"seasonal_period": 5, "model": "SeasonalNaive"},
            marks=needs("statsforecast"),
        ),
    ],
)
def test_seasonal_naive_models_repeat_the_last_cycle(model, settings):
    forecasts = backtest(f"darts.{model}", SEASONAL, ahead=3, min_history=55, **settings)
    assert_allclose(forecasts[57:], SEASONAL[52:55], rtol=1e-6)


@needs("darts")
def test_darts_theta_takes_a_season_on_a_series_that_is_not_positive():
    forecasts = backtest("darts.Theta", SEASONAL - 105, seasonal_period=5, min_history=57)
    assert_allclose(forecasts[57:], SEASONAL[57:] - 105, atol=2)


@needs("darts")
def test_a_model_made_of_arima_gives_no_quantiles():
    from darts.models import ARIMA

    with pytest.raises(tb.InputError, match="gives no quantiles"):
        backtest("darts.NaiveEnsembleModel", forecasting_models=[ARIMA()], quantiles=[0.1, 0.9])


@needs("darts", "statsforecast")
def test_a_model_that_cannot_forecast_says_why():
    with pytest.raises(tb.InputError, match=r"could not forecast.*prediction_intervals"):
        backtest("darts.Croston", quantiles=[0.1, 0.9])


NETWORK = {"input_chunk_length": 5, "n_epochs": 30, "optimizer_kwargs": {"lr": 0.01}}


@needs("darts", "torch")
@pytest.mark.filterwarnings("ignore")
def test_a_network_has_the_band_that_darts_gives_on_the_standardised_series():
    from darts.utils.likelihood_models import GaussianLikelihood

    shared = {"min_history": 59, "quantiles": [0.1, 0.9]}
    band = backtest("darts.DLinearModel", SEASONAL, likelihood="gaussian", **shared, **NETWORK)[59]
    centre, spread = SEASONAL[:59].mean(), SEASONAL[:59].std()
    standard = np.float32((SEASONAL[:59] - centre) / spread)
    settings = {"output_chunk_length": 1, "likelihood": GaussianLikelihood(), "random_state": 0, **NETWORK}
    draws = darts_fit("DLinearModel", standard, **settings).predict(1, num_samples=5000).all_values()
    own = centre + spread * np.quantile(draws, [0.1, 0.9])
    assert_allclose(band, own, atol=0.1 * np.ptp(own))


@needs("darts", "torch")
@pytest.mark.parametrize(
    ("likelihood", "truth"),
    [
        ("quantile", stats.norm(105, 5)),
        ("Laplace", stats.laplace(1e4, 5)),
        ("gamma", stats.gamma(4, scale=1000)),
        ("poisson", stats.poisson(105)),
        ("poisson", stats.poisson(0.3)),
        ("negativebinomial", stats.nbinom(3, 0.01)),
        ("geometric", stats.geom(0.01, loc=-1)),
    ],
)
def test_a_network_finds_the_band_of_its_likelihood_at_any_scale(likelihood, truth):
    y, levels = truth.rvs(420, random_state=0), [0.1, 0.9]
    settings = NETWORK | {"likelihood": likelihood, "n_epochs": 10, "min_history": 400, "refit_every": 99}
    bands = backtest("darts.TiDEModel", y, quantiles=levels, **settings, hidden_size=8)[400:]
    band, own = np.median(bands, axis=0), truth.ppf(levels)
    assert_allclose(band, own, atol=0.2 * np.ptp(own))
    assert own[0] != 0 or band[0] == 0  # A count comes back exactly.


@needs("darts")
def test_a_model_fitted_once_forecasts_nothing_inside_its_training_span():
    forecasts = backtest("darts.LinearRegressionModel", lags=3, min_history=45, refit_every=1000)
    assert_array_equal(np.isnan(forecasts), np.arange(60) < 45)


@needs("darts")
def test_a_model_that_comes_fitted_is_refused():
    from darts import TimeSeries
    from darts.models import LinearRegressionModel

    fitted = LinearRegressionModel(lags=3).fit(TimeSeries.from_values(Y))
    with pytest.raises(tb.InputError, match="already fitted"):
        backtest("darts.NaiveEnsembleModel", forecasting_models=[fitted], train_forecasting_models=False)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("statsmodels.ARIMA", {"oder": [1, 0, 0]}, "Did you mean 'order'"),
        ("statsmodels.ARIMA", {"exog": Y}, "Unknown statsmodels.ARIMA setting 'exog'"),
        ("statsmodels.ARIMA", {"quantiles": [10, 90]}, "between 0 and 1"),
        ("statsmodels.AutoReg", {}, "needs the setting 'lags'"),
        ("statsmodels.Holt", {"quantiles": [0.5]}, "gives no quantiles"),
        ("statsmodels.STLForecast", {"model": "Holt", "quantiles": [0.5]}, "gives no quantiles"),
        pytest.param("transformer", {"likelihood": "gausian"}, "mean 'gaussian'", marks=needs("torch")),
        pytest.param("darts.Theta", {"thetta": 1}, "Did you mean 'theta'", marks=needs("darts")),
        pytest.param("darts.ExponentialSmoothing", {"dampd": 1}, "mean 'damped'", marks=needs("darts")),
        pytest.param("darts.LinearRegressionModel", {"lags": 0}, "strictly positive", marks=needs("darts")),
        pytest.param("darts.Thetta", {}, "Did you mean 'Theta'", marks=needs("darts")),
        pytest.param("prophet", {"grwth": "flat"}, "Did you mean 'growth'", marks=needs("darts", "prophet")),
    ],
)
def test_bad_settings_are_refused_before_any_fit(name, settings, message):
    with pytest.raises(tb.InputError, match=message):
        tb.find_forecaster(name).check(settings)


@pytest.mark.parametrize(
    ("name", "extra"),
    [("darts.Theta", "darts"), ("prophet", "darts"), ("transformer", "torch"), ("chronos", "torch")],
)
def test_a_missing_extra_is_named_with_its_install_command(name, extra, monkeypatch):
    monkeypatch.setattr(libraries, "installed", lambda packages: {})
    with pytest.raises(tb.InputError, match=rf'pip install "\.\[{extra}\]"'):
        tb.find_forecaster(name).check({})


def test_a_model_that_never_fits_says_why():
    with pytest.raises(tb.InputError, match=r"could not be fitted.*strictly positive"):
        backtest("statsmodels.Holt", -Y, exponential=True)


def test_failed_refits_keep_the_previous_fit_with_a_warning_until_ten_in_a_row():
    y = np.where(np.arange(60) == 40, -1.0, Y)
    settings = {"exponential": True, "min_history": 40}
    with pytest.warns(RuntimeWarning, match="kept its previous fit 4 time"):
        forecasts = backtest("statsmodels.Holt", y[:45], **settings)
    assert_array_equal(forecasts, backtest("statsmodels.Holt", Y[:45], **settings, refit_every=99))
    with pytest.raises(tb.InputError, match="failed 10 fits in a row"):
        backtest("statsmodels.Holt", y, **settings)


def test_normal_quantiles_are_interpolated_and_extended_exactly():
    own, wanted = np.linspace(0.1, 0.9, 9), [0.01, 0.05, 0.25, 0.5, 0.975]
    assert_allclose(stats.norm.ppf(own, 3, 2) @ interpolation(own, wanted), stats.norm.ppf(wanted, 3, 2))


@needs("chronos")
@pytest.mark.parametrize(("name", "places"), [("chronos", [0, 4, 8]), ("chronos-2", [2, 10, 18])])
def test_batched_chronos_equals_its_pipeline_on_one_history(name, places):
    import torch

    from trueband.forecasters.pretrained import _pipeline

    model = tb.find_forecaster(name)
    paths = _pipeline(model.repository, model.revision).predict([torch.tensor(Y[:40])], prediction_length=3)
    expected = paths[0][..., places, -1].ravel()
    assert_allclose(backtest(name, ahead=3, quantiles=[0.1, 0.5, 0.9])[42], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        pytest.param("chronos", {}, marks=needs("chronos")),
        pytest.param("transformer", {"n_epochs": 1}, marks=needs("darts", "torch")),
    ],
)
def test_float32_networks_follow_a_large_shift(name, settings):
    assert_allclose(backtest(name, Y + 1e9, **settings) - 1e9, backtest(name, **settings), atol=1e-2)
