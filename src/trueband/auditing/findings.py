"""What an audit found, in plain sentences."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from trueband.auditing.groups import Derived, Key, find_keys
from trueband.auditing.rows import Rows
from trueband.auditing.scores import FIGURES, HONEST, TOO_FEW, TOO_NARROW, TOO_WIDE, audit_table
from trueband.data.time.placement import label
from trueband.support.errors import InputError
from trueband.support.messages import listing

_PLURALS: dict[Key, str] = {
    Derived.HORIZON: "horizons",
    Derived.PERIOD: "periods",
    Derived.SIZE: "sizes of forecast",
    Derived.SERIES: "series",
}


class Findings:
    """The audit of some rows, overall and in the groups where a fault most often hides."""

    def __init__(self, rows: Rows, by: Sequence[str] = ()) -> None:
        self.rows, self.overall = rows, audit_table(rows)
        keys = find_keys(rows, by)
        self.asked = audit_table(rows, keys) if keys else self.overall
        # An audit table for each grouping. Several keys together are stored under their joined names.
        self.groups: dict[Key, pd.DataFrame] = {}
        if keys:
            self.groups[keys[0] if len(keys) == 1 else ", ".join(by)] = self.asked
        for key in (each for each in Derived if each not in self.groups):
            # There are no horizons without cutoffs, or if the times are irregular.
            with suppress(InputError):
                self.groups[key] = audit_table(rows, [key])

    def headline(self) -> str:
        if not self.overall["rows"].any():
            return "No band has an outcome yet."
        verdicts = self.overall["verdict"]
        for verdict in (TOO_NARROW, TOO_WIDE, HONEST):
            if found := [self.rows.bands[place].title for place in np.flatnonzero(verdicts == verdict)]:
                if len(found) == len(verdicts):
                    return f"{'The band is' if len(found) == 1 else 'Every band is'} {verdict}."
                count = f"{len(found)} of {len(verdicts)} bands {'is' if len(found) == 1 else 'are'}"
                return f"{count} {verdict}: {listing(found, len(found))}."
        return "There is too little evidence to judge these bands."

    def sentences(self) -> Iterator[str]:
        """A paragraph for each band."""
        outcomes = np.count_nonzero(~np.isnan(self.rows.y))
        for place, row in enumerate(self.overall.itertuples()):
            paragraph = f"{self.rows.bands[place].title} {_record(row)}"
            if places := list(self._places(place)):
                paragraph += f" It is too narrow in {'; '.join(places)}."
            if 0 < row.rows < outcomes:
                paragraph += f" Outcomes with no bounded band, which are left out: {outcomes - row.rows:,}."
            yield paragraph

    def _places(self, band: int) -> Iterator[str]:
        """A phrase for each grouping in which this band is too narrow.

        A grouping that the user did not ask for is mentioned only if more of its groups fail than chance
        explains.
        """
        for key, table in self.groups.items():
            own = table.loc[[band]]
            narrow = own[own["verdict"] == TOO_NARROW].sort_values("coverage", kind="stable")
            if len(own) > 1 and len(narrow) > (0 if table is self.asked else _by_chance(len(own))):
                worst = f"{group_labels(narrow[:1])[0]}, with {narrow['coverage'].iloc[0]:.1%}"
                kind = _PLURALS.get(key, f"groups by {key}")
                yield f"{len(narrow):,} of {len(own):,} {kind} (worst: {worst})"


def key_name(key: Key) -> str:
    return "size of forecast" if key is Derived.SIZE else key if isinstance(key, str) else key.value


def group_labels(table: pd.DataFrame) -> list[str]:
    keys = table.drop(columns=["forecast", "level", *FIGURES]).itertuples(index=False)
    return [", ".join("blank" if pd.isna(value) else label(value) for value in key) for key in keys]


def _by_chance(groups: int) -> float:
    """How many of this many honest groups might be called too narrow by chance.

    One in 40 is, on average. This is that mean plus two standard deviations.
    """
    return groups / 40 + 2 * (groups / 40) ** 0.5


def _record(row: Any) -> str:
    """The rest of a sentence that starts with a band's title: its verdict and its coverage."""
    if not row.rows:
        return "has no row with both an outcome and a bounded band."
    record = (
        f"it covered {row.coverage:.1%} of {row.rows:,} outcomes (plausibly {row.coverage_low:.1%} to "
        f"{row.coverage_high:.1%}), with {row.below_share:.1%} below it and {row.above_share:.1%} above."
    )
    if row.verdict == TOO_FEW:
        return f"cannot be judged without more times or backtest windows: {record}"
    return f"is {row.verdict}: {record}"
