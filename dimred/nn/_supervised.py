"""Penalties that bring in labels or a graph: a head on the codes, and any loss on codes."""

import inspect
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array

from dimred import losses
from dimred._core import Faults, one_of, safe_divide, static
from dimred.graph._graph import as_graph, graph_faults
from dimred.nn._context import Context, Penalty
from dimred.nn._dense import Head, Shape, flatten

_TARGETS = 3


class Supervised(Penalty):
    """The cross-entropy, or for real targets the squared loss, of a head h(z), averaged over the labelled rows.

    The weight sets how hard it pulls on the encoder. The head itself always learns, so at weight 0 it is a probe of
    the plain autoencoder.

    Attributes:
        hidden: The hidden widths of the default head, which is linear.
        head: A module to use instead.
    """

    hidden: Shape = static(default=())
    head: Any = static(default=None)

    @property
    def predictive(self) -> bool:
        """It counts in the held-out loss."""
        return True

    def init(self, key: Array, context: Context) -> Any:
        """The head's parameters."""
        width = context.n_classes or _targets(context).shape[1]
        return self._head(width).init(key, context.need("codes"))["params"]

    def outputs(self, own: Any, codes: Array, width: int) -> Array:
        """The head's `width` logits or targets for each row."""
        outputs = self._head(width).apply({"params": own}, codes).reshape(len(codes), -1)
        if outputs.shape[1] != width:
            raise ValueError(f"`head` must give {width} outputs, one a class or target, but gives {outputs.shape[1]}.")
        return outputs

    def __call__(self, context: Context) -> Array:
        """The penalty."""
        own, codes, labeled = context.need("own"), context.need("codes"), _labeled(context)
        y = jnp.where(labeled[:, None], _targets(context), 0)
        outputs = self.outputs(own, codes, context.n_classes or y.shape[1])
        if context.n_classes:
            rows = optax.losses.softmax_cross_entropy_with_integer_labels(outputs, y[:, 0])
        else:
            rows = ((outputs - y) ** 2).sum(1)
        return safe_divide(jnp.where(labeled, rows, 0).sum(), labeled.sum(dtype=rows.dtype))

    own_loss = __call__

    def _head(self, width: int) -> Any:
        return Head(width, tuple(self.hidden)) if self.head is None else self.head


class OnCodes(Penalty):
    """A loss from `dimred.losses`, or a function with the same arguments, on each batch of codes.

    Without a graph it is `loss(codes, y)`, with unlabelled rows at weight 0. With one it is `loss(codes, subgraph)`,
    on the edges between the batch's rows, so the batch must be large enough to hold a good many. A batch with no edge,
    or with under two labels, counts as 0. LMNN's targets are each row's three nearest of its class in the batch.

    Attributes:
        loss: The function, or its name in `dimred.losses`. Bind its options with `functools.partial`.
        graph: A `Graph` on the training rows.
    """

    loss: Any = static()
    graph: Any = None

    def __post_init__(self) -> None:
        name = getattr(self.loss, "__name__", "")
        if getattr(losses, name, None) is self.loss:  # a name can be saved, where a function cannot
            object.__setattr__(self, "loss", name)
        if not callable(self.loss):
            one_of("loss", self.loss, *losses.__all__)
        if self.graph is not None:
            as_graph("graph", self.graph)
        elif "graph" in inspect.signature(self._function).parameters:
            raise ValueError("This `loss` needs a graph of the training rows: `OnCodes(loss, graph)`.")

    @property
    def predictive(self) -> bool:
        """It counts in the held-out loss, unless it needs a graph, which held-out rows are not in."""
        return self.graph is None

    @property
    def n_rows(self) -> int | None:
        """The nodes of the graph."""
        return None if self.graph is None else self.graph.n_nodes

    @property
    def _function(self) -> Callable[..., Array]:
        return self.loss if callable(self.loss) else getattr(losses, self.loss)

    def faults(self, context: Context) -> Faults:
        """Check the graph."""
        return [] if self.graph is None else graph_faults("graph", self.graph)

    def __call__(self, context: Context) -> Array:
        """The penalty."""
        codes = context.need("codes")
        offered: dict[str, Any]
        if self.graph is None:
            labeled = _labeled(context)
            defined, arguments = labeled.sum() > 1, (context.need("y"),)
            offered = {"n_classes": context.n_classes, "weights": labeled.astype(codes.dtype)}
        else:
            part = self.graph.subgraph(context.need("indices"))
            defined, arguments, offered = part.weights.any(), (part,), {}
        wanted = inspect.signature(self._function).parameters
        options = {name: value for name, value in offered.items() if name in wanted}
        if "targets" in wanted:
            rows = flatten(context.need("x"))
            options["targets"] = losses.target_neighbors(rows, context.y, min(_TARGETS, len(rows) - 1), **offered)
        return lax.cond(
            defined, lambda: self._function(codes, *arguments, **options), lambda: jnp.zeros((), codes.dtype)
        )


def _targets(context: Context) -> Array:
    y = jnp.asarray(context.need("y"))
    return y.reshape(len(y), -1)


def _labeled(context: Context) -> Array:
    return jnp.ones(len(context.codes), bool) if context.labeled is None else jnp.asarray(context.labeled)
