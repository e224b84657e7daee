"""The keys of an online experiment. The descriptions here are the reference in the docs."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from trueband.api.scores import SCORES
from trueband.harness.config import Named, OneOrMore, Section, TableKeys, as_list
from trueband.methods.kernel import MAX_AHEAD, MAX_PERIOD, MAX_WINDOW, Rate
from trueband.methods.registry import find_method, registered_methods
from trueband.support.errors import InputError, spelled
from trueband.tasks.online.published import is_published, translate

MAX_RATES = 1_000

Ahead = Annotated[int, Field(ge=1, le=MAX_AHEAD)]
Period = Annotated[int, Field(ge=1, le=MAX_PERIOD)]


class SeriesEntry(TableKeys):
    """An entry of `dataset`. A bare name or path may stand for it."""

    name: str | None = Field(None, description="A registered data set, or else what to call this one.")
    path: str | None = Field(None, description="A table file, or a pattern such as `series/*.csv`.")
    synthetic: OneOrMore[dict[str, Any]] | None = Field(None, description="Segments of synthetic scores.")
    seed: int = Field(0, ge=0, description="Of the synthetic scores.")
    seasonal_period: Period | None = Field(None, description="Overrides the config's, for this data set.")

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str | int) else given

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if (self.path and self.synthetic) or not (self.name or self.path or self.synthetic):
            raise InputError("give one of `path` and `synthetic`, or the `name` of a registered data set.")
        return self


class ForecasterChoice(Named):
    """An entry of `forecasters`. Any other key is a setting of that forecaster, such as `order` for `ar`."""

    model_config = ConfigDict(extra="allow")

    name: str = Field(description="A built-in forecaster, or one of your own.")
    label: str | None = Field(None, description="What results call it. Default: its name.")
    refit_every: int = Field(1, ge=1, description="Steps between fits of its parameters.")
    ahead: Ahead | None = Field(None, description="Its horizon: the config's `ahead`, or more.")
    log: bool = Field(False, description="Forecast ln y. Scores stay on the scale of y.")


class MethodChoice(Section):
    """The settings under a name in `methods`. Any other key is a setting of that method, such as `Csat`."""

    model_config = ConfigDict(extra="allow")

    lrs: Annotated[OneOrMore[Rate | None], Field(max_length=MAX_RATES)] | None = Field(
        None, description="Learning rates, each a run of its own. Default: the method's grid."
    )

    @classmethod
    def expand(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and "lr" in given and "lrs" not in given:
            return {"lrs" if key == "lr" else key: value for key, value in given.items()}
        return given or {}

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Contender(Named):
    """One of the two `methods` of a comparison."""

    name: str = Field(description="A method that the config runs.")
    lr: Rate | None = Field(None, description="One of its rates. Needed if it has several.")


class Comparison(Section):
    """An entry of `compare`: a figure and a table that set one run against another."""

    methods: list[Contender] = Field(min_length=2, max_length=2, description="The two runs.")
    zoom: tuple[Annotated[int, Field(ge=0)], Annotated[int, Field(ge=1)]] | None = Field(
        None, description="The first step and the length of an inset."
    )
    coverage_window: int = Field(50, ge=1, le=MAX_WINDOW, description="Steps in the rolling coverage.")


class Config(Section):
    """The top level of an online experiment."""

    dataset: OneOrMore[SeriesEntry] = Field(description="The data sets.")
    alpha: float = Field(0.1, gt=0, lt=1, description="The share of outcomes that may be missed.")
    ahead: Ahead = Field(1, description="Steps from issuing an interval to learning its outcome.")
    T_burnin: int = Field(
        100, ge=0, le=MAX_WINDOW, description="Scores that methods learn from before any step is scored."
    )
    seasonal_period: Period | None = Field(None, description="Default: from the time step. 1 is no season.")
    score: str | None = Field(
        None,
        description=f"One of {', '.join(f'`{name}`' for name in SCORES)}. Default: `signed-residual`, or "
        "`cqr-asymmetric` for a data set whose own forecasts are quantiles. The symmetric form of either, if "
        "its own `scores` are one distance a step.",
    )
    minsize: float = Field(0.0, ge=0, allow_inf_nan=False, description="The least width of an interval.")
    forecasters: OneOrMore[ForecasterChoice] = Field(
        [ForecasterChoice.parse("ar")], description="Not used for a data set that has its own forecasts."
    )
    methods: dict[str, MethodChoice] = Field(
        {}, validate_default=True, description="Names, or names with settings. Default: every registered one."
    )
    compare: Annotated[list[Comparison], BeforeValidator(as_list)] = Field(
        [], description="Runs to draw side by side."
    )

    @classmethod
    def expand(cls, given: Any) -> Any:
        return translate(given) if is_published(given) else given

    @field_validator("score")
    @classmethod
    def _respell_score(cls, score: str) -> str:
        return spelled("score", score, SCORES)

    @field_validator("methods", mode="before")
    @classmethod
    def _name_methods(cls, given: Any) -> dict[str, Any]:
        named: dict[str, Any] = {}
        for entry in as_list(given):
            if not isinstance(entry, Mapping):
                entry = {entry: None}
            elif "name" in entry:
                entry = {entry["name"]: {key: value for key, value in entry.items() if key != "name"}}
            for typed, settings in entry.items():
                if (name := find_method(str(typed)).name) in named:
                    raise InputError(f"{name!r} is there twice. Keep one, and list its rates in `lrs`.")
                named[name] = settings
        return named or dict.fromkeys(method.name for method in registered_methods())

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        for name, choice in self.methods.items():
            choice.lrs = list(dict.fromkeys(choice.lrs or find_method(name).lrs))
            _check_settings(name, choice)
        for forecaster in self.forecasters:
            if (forecaster.ahead or self.ahead) < self.ahead:
                raise InputError(
                    f"forecaster {forecaster.name!r} has ahead {forecaster.ahead}, so it would use outcomes "
                    f"that an interval {self.ahead} steps ahead cannot know. Give it {self.ahead} or more."
                )
        for contender in (each for comparison in self.compare for each in comparison.methods):
            self._find_run(contender)
        return self

    def _find_run(self, contender: Contender) -> None:
        name = contender.name = find_method(contender.name).name
        if name not in self.methods:
            raise InputError(f"compare: {name!r} is not among this config's methods.")
        rates = self.methods[name].lrs or []
        if contender.lr is None and len(rates) == 1:
            contender.lr = rates[0]
        elif contender.lr not in rates:
            raise InputError(f"compare: {name!r} has lr {contender.lr}, but it runs at {rates}.")


def _check_settings(name: str, choice: MethodChoice) -> None:
    try:
        for key in choice.settings.keys() & {"alpha", "ahead", "score", "minsize", "seasonal_period", "lr"}:
            place = "in `lrs`" if key == "lr" else "at the top level, where it holds for every method"
            raise InputError(f"{key} belongs {place}.")
        for lr in choice.lrs or []:
            find_method(name).check({**choice.settings, "lr": lr})
    except InputError as error:
        raise InputError(f"methods.{name}: {error}") from None
