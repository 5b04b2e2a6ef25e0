"""What a penalty is, and what it may look at."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import Faults, Record, as_array, as_option, static

_RESERVED = ("loss", "reconstruction", "kl", "validation")


@dataclasses.dataclass(frozen=True)
class Context:
    """One step of training as a penalty sees it. In a loop of your own, fill in the fields that your penalties read.

    In a fit, samples and real targets are standardised, so a penalty's weight does not depend on the data's units.

    Attributes:
        key: Fresh for each step and each penalty.
        params: The parameters of the modules, under `"encoder"` and `"decoder"`.
        own: The penalty's own parameters, from its `init`.
        x: The clean batch.
        noisy: The batch that the encoder was given.
        codes: b×d. In a VAE they are draws from the posterior.
        y: Class codes, or b×t real targets; 0 in a row without a label.
        labeled: Which rows have a label; `None` stands for all.
        n_classes: `None` for real targets.
        indices: The place of each row in the training data; `None` for held-out rows.
        epoch: The epochs done so far, with their fraction.
        encode: Maps samples to their codes, each on its own: with no dropout, and with running batch statistics.
        rows_at: Maps places in the training data to those samples; `None` unless all are in memory.
    """

    key: Any = None
    params: Any = None
    own: Any = None
    x: Any = None
    noisy: Any = None
    codes: Any = None
    y: Any = None
    labeled: Any = None
    n_classes: int | None = None
    indices: Any = None
    epoch: Any = 0.0
    encode: Callable[[Array], Array] | None = None
    rows_at: Callable[[Array], Array] | None = None

    def replace(self, **changes: Any) -> "Context":
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)

    def need(self, name: str) -> Any:
        """A field that must have been given."""
        if getattr(self, name) is None:
            raise ValueError(f"A penalty needs `{name}`, which was not given.")
        return getattr(self, name)


class Penalty(Record):
    """A pure function from a `Context` to a scalar. It is a pytree, so its numbers are traced.

    A plain function of the context serves as a penalty too. Subclass this one for a penalty that owns parameters.
    They descend on the weighted sum like all others, unless `own_loss` is set to a method of the context that they
    are to minimise instead.
    """

    own_loss: ClassVar[Any] = None

    @property
    def predictive(self) -> bool:
        """Whether it measures a fit to the data, and so counts in the held-out loss. A regulariser does not."""
        return False

    @property
    def n_rows(self) -> int | None:
        """How many training rows there must be, if it holds something for each."""
        return None

    def init(self, key: Array, context: Context) -> Any:
        """Its own parameters, if it has any."""
        return None

    def faults(self, context: Context) -> Faults:
        """Check its options, and a batch from before the training."""
        return []

    def __call__(self, context: Context) -> Array:
        """The penalty of one batch."""
        raise NotImplementedError


class _Function(Penalty):
    function: jax.tree_util.Partial
    alone: bool = static()

    @property
    def predictive(self) -> bool:
        return self.alone

    def __call__(self, context: Context) -> Array:
        return self.function(context)


Penalties = dict[str, tuple[Array, Penalty]]


def as_penalties(argument: str, penalties: Any, dtype: Any, alone: bool = False) -> Penalties:
    """Convert `{name: (weight, term)}`. With `alone` there is no other loss, so plain functions count as predictive."""
    if not isinstance(penalties, Mapping):
        raise ValueError(f"`{argument}` must be a dictionary `{{name: (weight, term)}}`, but is {penalties!r}.")
    converted = {}
    for name, entry in penalties.items():
        if not isinstance(name, str) or "/" in name or name in _RESERVED:
            raise ValueError(
                f"A name in `{argument}` must be a string with no slash, and none of {_RESERVED}: {name!r}."
            )
        if not isinstance(entry, tuple | list) or len(entry) != 2 or not callable(entry[1]):
            raise ValueError(f"`{argument}[{name!r}]` must be a pair `(weight, term)`, but is {entry!r}.")
        weight, term = entry
        if isinstance(term, type):
            raise ValueError(f"`{argument}[{name!r}]` holds a class. Pass an instance, `{term.__name__}()`.")
        if not isinstance(term, Penalty):
            term = _Function(as_traced(term), alone)
        term = jax.tree.map(lambda leaf, name=name: as_array(name, leaf, dtype) if _is_float(leaf) else leaf, term)
        converted[name] = as_option(f"{argument}[{name!r}][0]", weight, dtype), term
    return converted


def as_traced(function: Callable[..., Any]) -> jax.tree_util.Partial:
    """A function as a pytree. One that is a pytree already keeps its traced arguments."""
    return function if isinstance(function, jax.tree_util.Partial) else jax.tree_util.Partial(function)


def _is_float(leaf: Any) -> bool:
    return jnp.issubdtype(jnp.result_type(leaf), jnp.floating)
