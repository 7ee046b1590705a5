"""`lmos plan`."""

from dataclasses import dataclass
from typing import Annotated, Any

import lmos
from lmos.cli.answer import deliver, opened
from lmos.cli.options import Files, Future, Model, Output, Reading, pairs, valued


@dataclass(frozen=True)
class Goals:
    """What a plan is to reach and to keep to. Each list may be repeated, or have commas."""

    target: Annotated[list[str] | None, valued("NAME=VALUE", "The value to hold a channel or an input at.")] = None
    bound: Annotated[list[str] | None, valued("NAME=LOW:HIGH", "Limits. Inputs that have them are steered.")] = None
    rate: Annotated[list[str] | None, valued("NAME=RATE", "The most an input may change in a unit of time.")] = None
    weight: Annotated[list[str] | None, valued("NAME=WEIGHT", "Of a target, beside the others.")] = None
    smoothing: Annotated[float | None, valued("WEIGHT", "Of the inputs' changes. More is calmer.")] = None

    def settings(self) -> dict[str, Any]:
        """As `LatentMoS.plan` takes them."""
        bounds = {name: _range(name, text) for name, text in _named(self.bound, "--bound").items()}
        named = {"target": self.target, "rates": self.rate, "weights": self.weight}
        numbers = {key: _named(given, f"--{key.removesuffix('s')}") for key, given in named.items()}
        return numbers | {"bounds": bounds, "smoothing": self.smoothing}


def _named(given: list[str] | None, option: str) -> dict[str, str]:
    named = {name: value for items in given or () for name, value in pairs(items).items()}
    if bare := [name for name, value in named.items() if value is None]:
        raise lmos.InputError(f"{option} takes a name, '=' and a value, but got {bare[0]!r}.")
    return {name: str(value) for name, value in named.items()}


def _range(name: str, text: str) -> tuple[float | None, float | None]:
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(":"))
    except ValueError as error:
        raise lmos.InputError(f"--bound takes LOW:HIGH, such as {name}=-1:1 or {name}=0:, but got {text!r}.") from error
    return low, high


def plan(
    model: Model,
    files: Files,
    goals: Goals,
    reading: Reading,
    horizon: Annotated[str | None, valued("SPAN", "How far to look ahead. By default, 30 steps.")] = None,
    every: Annotated[str | None, valued("STEP", "The step. By default, the usual one in the training data.")] = None,
    future: Future = None,
    output: Output = None,
) -> None:
    """Choose the coming inputs, from the state at the last row of a log of one series."""
    settings = goals.settings()
    with opened(model, output, *files, future) as fitted:
        state, known = fitted.stream(reading.read(files)), reading.read_beside(future)
        table = fitted.plan(state, **settings, horizon=horizon, every=every, future=known)
    deliver(table, output)
