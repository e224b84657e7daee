"""Computing the bands of a run's rows, either from the start or from checkpoints."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from trueband.api.banding import Contents, TableBands, band, follows_horizons, last_outcomes
from trueband.api.request import Request
from trueband.daily.state import Checkpoints, Marks
from trueband.data.roles import Model
from trueband.engine.run import Resumption, run
from trueband.forecasters.theta import ThetaForecasts
from trueband.table.forecasts import Forecasts, Integers


class WalkResult(NamedTuple):
    banded: list[TableBands]
    checkpoints: list[Checkpoints]  # One for each of the stops.
    # For each series' code, the earliest cutoff among the rows needed to resume from the first of
    # `checkpoints`.
    needed: Integers


class BandingJob(NamedTuple):
    """The bands that are wanted, and the models and totals that they are wanted for."""

    request: Request
    contents: Contents

    def band(self, table: Forecasts, rows: pd.DataFrame, resumptions: list[Resumption]) -> list[TableBands]:
        """The bands of a table. If the rows have no forecasts, the Theta forecaster makes them."""
        contents = self.contents
        values = {column: rows[f"value {place}"].to_numpy() for place, column in enumerate(contents.columns)}
        if not contents.models:
            blank, own = replace(table, forecast=np.zeros(len(rows))), next(iter(resumptions), None)
            values["forecast"] = run(ThetaForecasts(), blank, own, "own theta")[0]
            contents = contents._replace(models=[Model("forecast", "forecast", {})])
        return band(self.request, table, contents, values, resumptions)

    def walk(
        self, table: Forecasts, rows: pd.DataFrame, before: Checkpoints, stops: list[Integers]
    ) -> WalkResult:
        """Compute the bands from the checkpoints `before`, and take new checkpoints at each of `stops`."""
        own, *sums = (Resumption(before, stops) for _ in range(1 + len(self.contents.aggregates)))
        banded = self.band(table, rows, [own, *sums])
        for aggregate, resumption in zip(self.contents.aggregates, sums, strict=True):
            own.needed = np.minimum(own.needed, resumption.needed[aggregate.codes])
            own.after = [first | second for first, second in zip(own.after, resumption.after, strict=True)]
        filled = [{name: each for name, each in after.items() if len(each.progress)} for after in own.after]
        return WalkResult(banded, filled, own.needed)

    def previewed(self, table: Forecasts, closed: Marks | None = None) -> Forecasts:
        """The table with the cutoffs of future steps moved up to the last outcome, for a better forecast.

        When Theta makes the forecasts, each step is normally forecast from `ahead` steps before it. For the
        steps after the last outcome, more than that is already known, so the output uses it. That needs a
        method that can give a band at any horizon. Otherwise the table is returned as it is.

        This table is for the output only. The state must learn from each step as forecast `ahead` steps
        before.
        """
        if self.contents.models or table.ahead == 1 or not follows_horizons(self.request):
            return table
        lasts, cutoffs = last_outcomes(table), table.cutoffs()
        # The parts of a sum must share their cutoff.
        last = lasts.max() if self.contents.aggregates else lasts[table.series]
        is_to_come = table.times() > last
        if closed:
            is_to_come &= cutoffs >= closed.until[table.codes][table.series]
        return replace(table, cutoff=np.where(is_to_come, np.maximum(cutoffs, last), cutoffs))

    def pools(self, table: Forecasts) -> Integers | None:
        """The key of each series' pool, if the method learns across series."""
        rule = self.request.rule(self.request.alphas, self.request.joint)
        return table.pools if self.request.joint and rule.longest_round else None
