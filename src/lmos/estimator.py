"""`LatentMoS`: tables in, tables out."""

import html
import logging
import os
import secrets
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, fields, replace
from datetime import timedelta
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from lmos import storage
from lmos.data import targets
from lmos.data.arrays import table_of
from lmos.data.durations import time_limit
from lmos.data.frames import Label, as_frame, is_table, listed
from lmos.data.learning import learn_schema
from lmos.data.options import Names, TableOptions, several
from lmos.data.panel import Panel, Predict
from lmos.data.results import Bands, imputed, predicted
from lmos.data.schema import Schema
from lmos.errors import InputError
from lmos.evaluation.folds import check_folds
from lmos.evaluation.provenance import fingerprint
from lmos.evaluation.scores import Evaluation
from lmos.evaluation.validation import cross_validate, validate
from lmos.explain import report as explaining
from lmos.explain.summary import describe, facts
from lmos.model.base import AbstractModel
from lmos.progress import Report, reporting
from lmos.training.loop import Budget
from lmos.training.presets import PRESETS, Fit, Preset, Result
from lmos.training.settings import Settings

# A command that only fills gaps should not wait for Gymnasium and the solver to load.
if TYPE_CHECKING:
    from lmos.control.columns import Bounds, Score
    from lmos.control.environment import LearnedEnv
    from lmos.control.stream import Stream

logger = logging.getLogger("lmos")

Duration = str | float | timedelta
"""Text such as "30s" or a timedelta on a date axis, and a number on a numeric axis."""
Level = float | Sequence[float] | None


@dataclass(eq=False, repr=False)
class LatentMoS:
    """A Latent Mixture of Symmetries: learns how a system moves from sparse, irregular readings.

    The data is a wide table with a time column, an optional series column, and a column for each channel and input.
    An empty cell was not measured. In place of a table, every method takes an array with `t=` and `u=`.

    Args:
        time: The column of times. Inferred if the table leaves no doubt, as are `series` and `channels`.
        series: The column that tells series apart, or False if all rows are one series.
        channels: The measured columns.
        inputs: Columns that drive the system. Each value holds until the next.
        impulses: Inputs that act once, at their row, such as a bolus dose.
        origin: The column with each series' zero, which gives the series a shared clock.
        time_unit: The unit of numeric times, such as "ms". Epoch numbers then become dates.
        missing: Numbers that mean "not measured", or a dict of them by column. `[]` for none. Found if left out.
        quality: A column of quality flags, or a dict from channel to such a column.
        good: The flags that accept a reading. Needed unless they are words such as "good" and "bad".
        angles: Channels that wrap, or a dict from channel to its full turn.
        positive: Channels whose predictions and bands stay above zero.
        preset: "default", or "paper" for the model as published.
        random_state: The seed. None draws a new one for each fit.

    The remaining arguments overrule the preset's choices, and are described at `lmos.training.settings.Settings`.
    """

    time: Label | None = None
    series: Label | bool | None = None
    channels: Names = None
    inputs: Names = None
    _: KW_ONLY
    impulses: Names = None
    origin: Label | None = None
    time_unit: str | None = None
    missing: float | Sequence[float] | Mapping[Label, float | Sequence[float]] | None = None
    quality: Label | Mapping[Label, Label] | None = None
    good: Any = None
    angles: Names | Mapping[Label, float | None] = None
    positive: Names = None
    preset: str = "default"
    random_state: int | None = 0
    latent_size: int | None = None
    top_k: int | None = None
    levels: Sequence[int] | None = None
    experts: Sequence[str] | None = None
    encoder: str | None = None
    loss: str | None = None
    knot_spacing: Duration | None = None
    use_clock: bool | None = None

    def fit(
        self,
        data: Any,
        *,
        t: Any = None,
        u: Any = None,
        max_time: Duration | None = None,
        progress: bool | Report = True,
    ) -> Self:
        """Learn from `data`. Training stops by itself, or keeps its best model so far at `max_time` or on Ctrl-C.

        `progress` is False for silence, or a function of a stage's name and the fraction of it that is done.
        """
        schema, seen, model = self._train(self._preset().fit, data, t, u, max_time, progress)
        self.fitted_ = storage.Fitted(storage.plain(self.get_params()), self.preset, schema, model, seen)
        return self

    def refit(
        self,
        data: Any,
        *,
        t: Any = None,
        u: Any = None,
        max_time: Duration | None = None,
        progress: bool | Report = True,
    ) -> Self:
        """Go on training from the present weights, with the same columns, scales and sizes.

        `data` should hold the earlier episodes too, since what it does not show may be forgotten.
        """
        fitted, panel = self._fitted(), self.schema_.read(self._table(data, t, u))
        if len(np.unique(panel.rows.instants[panel.rows.measured])) < 2:
            raise InputError("A refit needs readings at two times at least.")
        with reporting(progress) as report:
            budget, seed = Budget(time_limit(max_time), report), _seed(self.random_state)
            model = PRESETS[fitted.preset].refit(
                fitted.model, panel.training_series(), fitted.schema.layout, budget, seed=seed
            )
        self.fitted_ = replace(fitted, model=model, fingerprint=fingerprint(panel, fitted.fingerprint))
        return self

    def select_experts(
        self,
        data: Any,
        *,
        t: Any = None,
        u: Any = None,
        max_time: Duration | None = None,
        progress: bool | Report = True,
    ) -> tuple[Self, pd.DataFrame]:
        """Fit with fewer and fewer experts, dropping the least used. `max_time` is for the whole search.

        Returns the best fit as a new model, and a row for each fit tried: its held-out MSE in standard units, and each
        expert's mean gate weight, which is empty once the expert has been dropped.
        """
        if (select := self._preset().select_experts) is None:
            raise InputError(f"The preset {self.preset!r} does not choose experts by validation. Use preset='paper'.")
        schema, seen, selection = self._train(select, data, t, u, max_time, progress)
        best = replace(self, experts=list(selection.model.spec.experts))
        best.fitted_ = storage.Fitted(storage.plain(best.get_params()), self.preset, schema, selection.model, seen)
        return best, pd.DataFrame({"mse": trial.score} | trial.weights for trial in selection.trials)

    def predict(
        self,
        data: Any,
        at: Any = None,
        *,
        every: Duration | None = None,
        future: Any = None,
        level: Level = None,
        noise: bool = True,
        t: Any = None,
        u: Any = None,
    ) -> pd.DataFrame:
        """The channels at any times, given all of `data`.

        Args:
            at: Times to ask of every series, or a table of series and times that is answered row for row. Without
                `at` or `every`, the rows of `data`.
            every: In place of `at`, a step at which to go from each series' first row to its last.
            future: More rows of inputs. The last one holds.
            level: A percentage, or several. 90 adds the columns `<channel>-lo-90` and `<channel>-hi-90`.
            noise: Whether that range is for a new reading or, if False, for the underlying curve.
        """
        if at is not None and every is not None:
            raise InputError("Give either `at` or `every`, not both.")
        bands = Bands.of(level, noise)
        panel = self.schema_.read(self._table(data, t, u), future)
        if at is not None:
            asked = targets.at_times(panel, at)
        else:
            asked = targets.at_rows(panel) if every is None else targets.across(panel, every)
        return predicted(panel, self.model_.predict, asked, bands)

    def impute(
        self, data: Any, *, level: Level = None, noise: bool = True, mark: bool = False, t: Any = None, u: Any = None
    ) -> pd.DataFrame:
        """The same rows and columns, with the channels' gaps filled and their measured cells untouched.

        `mark` adds a column `<channel>-filled` that is true where a cell was filled. For the rest, see `predict`.
        """
        bands = Bands.of(level, noise)
        frame = self._table(data, t, u)
        return imputed(frame, self.schema_.read(frame), self.model_.predict, bands, mark=mark)

    def forecast(
        self,
        data: Any,
        horizon: Duration,
        every: Duration | None = None,
        *,
        future: Any = None,
        level: Level = None,
        noise: bool = True,
        t: Any = None,
        u: Any = None,
    ) -> pd.DataFrame:
        """The channels at each step of `every` after a series' last measurement, up to `horizon` after it.

        `every` defaults to the usual step of the training data. Inputs that vary need coming values, in `future` or
        in later rows of `data`. For the rest, see `predict`.
        """
        bands = Bands.of(level, noise)
        panel = self.schema_.read(self._table(data, t, u), future)
        return predicted(panel, self.model_.predict, targets.ahead(panel, horizon, every), bands)

    def evaluate(
        self,
        data: Any,
        *,
        folds: int | None = None,
        level: float = 90,
        by_horizon: bool = False,
        t: Any = None,
        u: Any = None,
    ) -> pd.DataFrame:
        """Hide readings singly, in blocks and at the end, and score the model on them beside simple methods.

        The columns are method, task, channel, rmse, coverage, count and held_out. A sentence on who wins is logged,
        and kept in the table's `attrs["verdict"]`.

        Args:
            folds: Cross-validate: fit this many new models with these settings, and score each on what it did not see.
            level: The percentage of the interval whose coverage is counted.
            by_horizon: Give the forecasts' scores alone, by lead time.
        """
        levels = Bands.of(level, noise=True).levels
        if len(levels) != 1:
            raise InputError(f"`level` must be one percentage, such as 90, but got {level!r}.")
        table = self._table(data, t, u)
        found = self._evaluation(table, self.schema_.read(table), folds, levels[0])
        scores = found.horizons if by_horizon else found.scores
        scores.attrs["verdict"] = f"{found.verdict} {found.basis}"
        logger.log(logging.INFO if found.held_out else logging.WARNING, "%s", scores.attrs["verdict"])
        return scores

    def explain(self, data: Any, *, folds: int | None = None, t: Any = None, u: Any = None) -> explaining.Report:
        """The modes of `data`, and the model's gates, latent paths, stability and surprises along it.

        `folds` is for the report's evaluation, as in `evaluate`.
        """
        table = self._table(data, t, u).copy(deep=False)
        panel = self.schema_.read(table)
        if folds is not None:
            check_folds(folds)
        # The report works its parts out later, so it gets a copy that another `fit` will not change.
        evaluate = partial(copy(self)._evaluation, table, panel, folds, 90)
        return explaining.Report(self.model_, self.schema_, panel, evaluate)

    def stream(self, data: Any = None, *, t: Any = None, u: Any = None) -> "Stream":
        """A state estimate that takes rows one at a time. It starts from the rows of one series in `data`, if given."""
        from lmos.control.stream import Stream, tracker_for

        state = Stream(self.schema_, tracker_for(self.model_, self.schema_), self.model_)
        return state if data is None else state.catch_up(self.schema_.read(self._table(data, t, u)))

    def plan(
        self,
        state: "Stream",
        target: Mapping[Label, Any] | None = None,
        *,
        cost: "Score | None" = None,
        bounds: "Bounds | None" = None,
        rates: Mapping[Label, float] | None = None,
        weights: Mapping[Label, float] | None = None,
        smoothing: float | None = None,
        horizon: Duration | None = None,
        every: Duration | None = None,
        future: Any = None,
    ) -> pd.DataFrame:
        """The best inputs from the state's time on: a row for each step. Apply the first, update, and plan again.

        Args:
            state: From this model's `stream`.
            target: By channel or input, a value or one for each step. Misses count in deviations of the training data.
            cost: In place of `target` or beside it, `cost(channels, inputs)`. Both are dicts of NumPy arrays whose
                last axis is the step, and it gives an array of that shape.
            bounds: (low, high) by column. The inputs named are the ones steered, and their bounds are always kept.
                A channel's bounds give way where they cannot be.
            rates: The most that each input may change in a unit of time, which is a second wherever it is known.
            weights: Of each target's squared miss. 1 if not given.
            smoothing: The weight of the inputs' squared changes. More is calmer. 0.01, or 0 with `cost`.
            horizon: 30 steps if not given.
            every: The step. The usual one of the training data if not given.
            future: Rows of the inputs that are not steered. Without them they hold.
        """
        from lmos.control import planner

        if getattr(state, "model", None) is not self.model_:
            raise InputError(
                "`state` must come from this model's `stream`. After a fit, start a new one from the data."
            )
        goals: dict[str, Any] = {"target": target, "cost": cost, "weights": weights, "smoothing": smoothing}
        return planner.plan(state, **goals, bounds=bounds, rates=rates, horizon=horizon, every=every, future=future)

    def to_env(
        self,
        data: Any,
        *,
        reward: "Score",
        every: Duration | None = None,
        bounds: "Bounds | None" = None,
        horizon: Duration | None = None,
        noise: bool = True,
        t: Any = None,
        u: Any = None,
    ) -> "LearnedEnv":
        """The model as a Gymnasium environment. Each episode starts from the state at a random row of `data`.

        An observation is the channels, and an action the steered inputs, in their own units. Other inputs go on as in
        `data`.

        Args:
            reward: `reward(channels, inputs)`, of two dicts of numbers: an action, and the readings that follow it.
            bounds: As in `plan`. An episode terminates when a channel leaves its bounds.
            horizon: When an episode is truncated. 200 steps if not given.
            noise: Whether the state and the readings get the noise that the model has learned.
        """
        from lmos.control.environment import LearnedEnv
        from lmos.control.stream import tracker_for

        tracker, panel = tracker_for(self.model_, self.schema_), self.schema_.read(self._table(data, t, u))
        return LearnedEnv(
            self.schema_, tracker, panel, reward=reward, bounds=bounds, every=every, horizon=horizon, noise=noise
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that `lmos.load` opens. If writing fails, an older file at `path` stays whole."""
        storage.save(self._fitted(), path)

    @property
    def schema_(self) -> Schema:
        """What the fit understood of the table: its columns' roles, its clock, codes and scales."""
        return self._fitted().schema

    @property
    def model_(self) -> AbstractModel:
        """The fitted Equinox module. It works in standard units."""
        return self._fitted().model

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return self._values_for(type(self))

    def set_params(self, **settings: Any) -> Self:
        """Change settings for the next fit."""
        if unknown := settings.keys() - self.get_params().keys():
            raise InputError(
                f"There is no setting {listed(sorted(unknown))}. Expected {listed(self.get_params(), 99)}."
            )
        vars(self).update(settings)
        return self

    def __repr__(self) -> str:
        values = ((field, getattr(self, field.name)) for field in fields(self))
        changed = [f"{field.name}={value!r}" for field, value in values if repr(value) != repr(field.default)]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __str__(self) -> str:
        if not hasattr(self, "fitted_"):
            return repr(self)
        described = facts(self.schema_) | {"model": describe(self.model_)}
        return "\n".join([f"{self!r}, fitted", *(f"  {role:<9}{text}" for role, text in described.items())])

    def _preset(self) -> Preset:
        if not isinstance(self.preset, str) or self.preset not in PRESETS:
            raise InputError(f"`preset` must be one of {listed(PRESETS)}, but got {self.preset!r}.")
        return PRESETS[self.preset]

    def _train(
        self, method: Fit[Result], data: Any, t: Any, u: Any, max_time: Duration | None, progress: bool | Report
    ) -> tuple[Schema, tuple[int, ...], Result]:
        seed = _seed(self.random_state)
        budget = Budget(time_limit(max_time))
        options = TableOptions(**self._values_for(TableOptions))
        if not _is_table(data, t, u):
            channels = several(self.channels) or None
            inputs = list(dict.fromkeys(several(self.inputs) + several(self.impulses))) or None
            data, names = table_of(
                data, t, u, time=self.time, series=self.series or None, channels=channels, inputs=inputs
            )
            options = replace(options, **names)
        schema, panel = learn_schema(data, options)
        logger.info("Columns: %s.", "; ".join(f"{role} {labels}" for role, labels in schema.roles.describe().items()))

        choices = self._values_for(Settings)
        if self.knot_spacing is not None:
            choices["knot_spacing"] = schema.clock.length(self.knot_spacing, "knot_spacing")
        settings = Settings(**choices)
        with reporting(progress) as report:
            budget = replace(budget, progress=report)
            return (
                schema,
                fingerprint(panel),
                method(panel.training_series(), schema.layout, settings, budget, seed=seed),
            )

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"

    def _evaluation(self, table: pd.DataFrame, panel: Panel, folds: int | None, level: float) -> Evaluation:
        def refit(training: pd.DataFrame, whole: pd.DataFrame) -> tuple[Panel, Predict]:
            # A part of the table may leave other doubts about its columns than the whole did.
            roles = panel.roles
            named: dict[str, Any] = {"time": roles.time, "series": False if roles.series is None else roles.series}
            named |= {"channels": list(roles.channels), "inputs": list(roles.inputs)}
            model = copy(self).set_params(**named).fit(training, progress=False)
            return model.schema_.read(whole), model.model_.predict

        if folds is None:
            return validate(panel, self.model_.predict, self._fitted().fingerprint, level)
        return cross_validate(table, panel, refit, folds, level)

    def _values_for(self, holder: type) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(holder)}

    def _fitted(self) -> storage.Fitted:
        if not hasattr(self, "fitted_"):
            raise NotFittedError("This LatentMoS is not fitted. Call `fit`, or open a saved model with `lmos.load`.")
        return self.fitted_

    def _table(self, data: Any, t: Any, u: Any) -> pd.DataFrame:
        if _is_table(data, t, u):
            return as_frame(data)
        roles = self.schema_.roles
        return table_of(data, t, u, time=roles.time, series=roles.series, channels=roles.channels, inputs=roles.inputs)[
            0
        ]


class NotFittedError(InputError, AttributeError):
    """Also an `AttributeError`, so that `hasattr(model, "model_")` is false before a fit."""


def load(path: str | os.PathLike[str]) -> LatentMoS:
    """Open a file that `LatentMoS.save` or `lmos fit` wrote. No code in it is run."""
    fitted = storage.load(path)
    model = LatentMoS().set_params(**fitted.settings)
    model.fitted_ = fitted
    return model


def _is_table(data: Any, t: Any, u: Any) -> bool:
    if is_table(data) and (t is not None or u is not None):
        raise InputError("`t` and `u` go with an array. In a table, name their columns with `time` and `inputs`.")
    return is_table(data)


def _seed(random_state: object) -> int:
    if random_state is None:
        return secrets.randbits(31)
    if not isinstance(random_state, Integral) or not 0 <= int(random_state) < 2**32:
        raise InputError(
            f"`random_state` must be None or a whole number from 0 to 2**32 - 1, but got {random_state!r}."
        )
    return int(random_state)
