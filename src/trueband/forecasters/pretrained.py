"""Chronos-Bolt (Ansari et al., 2024, arXiv:2403.07815), a pretrained model that needs no fitting."""

from collections.abc import Mapping, Sequence
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np

from trueband.forecasters.contract import Request
from trueband.forecasters.walk import NEVER, Predict, Walked
from trueband.support.errors import InputError
from trueband.support.libraries import required

REPOSITORY = "amazon/chronos-bolt-tiny"
REVISION = "b2a474ce261ca45f27a2113e01fc731cf34f9095"
_LONGEST_CONTEXT = 2048


class Chronos(Walked):
    """Reads the latest `context_length` steps, gaps included. Its point forecast is its median."""

    name = "chronos"
    takes_gaps = True

    def _depends_on(self) -> list[str]:
        return required(f"Forecaster {self.name!r}", "torch", "chronos-forecasting", "torch", "transformers")

    def _gives_quantiles(self, settings: Mapping[str, Any]) -> bool:
        return True

    def _steps_between_fits(self, request: Request) -> int:
        return NEVER

    def _check_model(self, settings: Mapping[str, Any]) -> None:
        self._require_known(settings, ["context_length", "min_history"])
        self._require_count("context_length", settings.get("context_length", 1), _LONGEST_CONTEXT)
        self._depends_on()

    def _fit(self, history: np.ndarray, request: Request, settings: Mapping[str, Any]) -> Predict:
        import torch

        pipeline = _pipeline()
        width = settings.get("context_length", _LONGEST_CONTEXT)

        def predict(histories: list[np.ndarray], horizon: int) -> np.ndarray:
            contexts = np.full((len(histories), min(width, len(histories[-1]))), np.nan)
            for context, each in zip(contexts, histories, strict=True):
                context[-min(width, len(each)) :] = each[-width:]
            # The model standardises too, but in float32, where 1e9 + noise is a constant.
            centres = contexts[:, -1:]
            spreads = np.nanstd(contexts - centres, axis=1, keepdims=True)
            standard = torch.from_numpy((contexts - centres) / np.where(spreads > 0, spreads, 1)).float()
            own = np.sort(pipeline.predict(standard, prediction_length=horizon)[:, :, -1].numpy(), axis=1)
            wanted = centres + spreads * (own @ interpolation(pipeline.quantiles, request.quantiles or [0.5]))
            return wanted if request.quantiles else wanted[:, 0]

        return predict


def interpolation(own: Sequence[float], wanted: Sequence[float]) -> np.ndarray:
    """The matrix that takes a row of quantiles at the levels `own` to the levels `wanted`.

    It is linear in the levels' normal scores, and goes on beyond the ends. The model stops at 0.1 and 0.9,
    and its own pipeline returns those when it is asked for 0.05 and 0.95.
    """
    from scipy.interpolate import make_interp_spline

    own_scores, wanted_scores = (list(map(NormalDist().inv_cdf, levels)) for levels in (own, wanted))
    return make_interp_spline(own_scores, np.eye(len(own)), k=1)(wanted_scores).T


@cache
def _pipeline() -> Any:
    from chronos import ChronosBoltPipeline

    try:
        return ChronosBoltPipeline.from_pretrained(REPOSITORY, revision=REVISION)
    except OSError as error:
        raise InputError(
            f"Could not load {REPOSITORY}, which is downloaded from Hugging Face on first use: {error}"
        ) from None
