"""Options that several commands share, declared once as a dataclass. Typer has no such groups of its own."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of a dataclass parameter as an option, and pass the command an instance."""
    signature = inspect.signature(command)
    groups: dict[str, Any] = {
        name: p.annotation for name, p in signature.parameters.items() if is_dataclass(p.annotation)
    }
    parameters = [parameter for name, parameter in signature.parameters.items() if name not in groups]
    parameters += [parameter for group in groups.values() for parameter in inspect.signature(group).parameters.values()]

    @functools.wraps(command)
    def flat(**values: Any) -> None:
        built = {name: group(**{f.name: values.pop(f.name) for f in fields(group)}) for name, group in groups.items()}
        command(**values, **built)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    flat.__signature__ = signature.replace(parameters=keywords)  # type: ignore[attr-defined]
    return flat
