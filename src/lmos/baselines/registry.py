"""The methods by name. Each is imported only when it is asked for, since some need the extra `bench`."""

import pkgutil

from lmos.baselines.base import AbstractMethod
from lmos.errors import InputError

RIVALS = {
    "eq-sindy": "lmos.baselines.symbolic.eq_sindy:EqSindy",
    "eq-gp": "lmos.baselines.symbolic.eq_gp:EqGp",
    "rnn-dt": "lmos.baselines.neural.rnn_dt:RnnDt",
    "ode-rnn": "lmos.baselines.neural.ode_rnn:OdeRnn",
    "neural-cde": "lmos.baselines.neural.neural_cde:NeuralCde",
    "contiformer": "lmos.baselines.neural.contiformer:ContiFormer",
    "informer": "lmos.baselines.neural.informer:Informer",
    "autoformer": "lmos.baselines.neural.autoformer:Autoformer",
    "latent-ode": "lmos.baselines.neural.latent_ode:LatentOde",
}
"""The paper's nine baselines, in the order of its tables."""
METHODS = RIVALS | {
    "lmos-paper": "lmos.baselines.latent_mos:Paper",
    "linear": "lmos.baselines.linear:Linear",
    "kriging": "lmos.baselines.kriging:Kriging",
    "lmos-unconditioned": "lmos.baselines.unconditioned:Unconditioned",
    "lmos": "lmos.baselines.latent_mos:Default",
}
EXTRA = {"deap", "pysindy"}


def method(name: str) -> AbstractMethod:
    """One of `METHODS`, or the user's own as `package.module:Class`, with its default settings."""
    if name not in METHODS and ":" not in name:
        raise InputError(
            f"There is no method {name!r}. Expected one of {', '.join(METHODS)}, or your own as package.module:Class."
        )
    try:
        found = pkgutil.resolve_name(METHODS.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        if isinstance(error, ImportError) and (library := str(error.name).partition(".")[0]) in EXTRA:
            raise InputError(f'{name} needs {library}. Install it with `pip install ".[bench]"`.') from error
        raise InputError(f"Cannot import the method {name}: {error}. Is its folder on PYTHONPATH?") from error
    if not (isinstance(found, type) and issubclass(found, AbstractMethod)):
        raise InputError(f"{name} must be a subclass of lmos.baselines.base.AbstractMethod.")
    try:
        return found()
    except TypeError as error:
        raise InputError(f"{name} must be constructible with no arguments: {error}.") from error
