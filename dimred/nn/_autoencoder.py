"""Autoencoders."""

import math
from typing import Any

from jaxtyping import Array

from dimred._core import as_count, as_option, one_of
from dimred.nn._context import Penalties, as_penalties
from dimred.nn._data import as_data_source
from dimred.nn._denoising import as_noise
from dimred.nn._fitting import begin
from dimred.nn._layerwise import pretrained, require_stack
from dimred.nn._losses import LOSSES
from dimred.nn._model import Model, as_modules
from dimred.nn._objective import Objective
from dimred.nn._results import Autoencoder
from dimred.nn._samples import Schema
from dimred.nn._supervised import Supervised


def autoencoder(
    key: Array,
    x: Any,
    n_components: int,
    *,
    y: Any = None,
    encoder: Any = None,
    decoder: Any = None,
    hidden: Any = None,
    loss: str = "squared",
    delta: Any = None,
    noise: Any = None,
    penalties: Any = None,
    optimizer: Any = None,
    learning_rate: Any = None,
    epochs: int | None = None,
    batch_size: int = 128,
    validation: Any = None,
    patience: int | None = 10,
    pretrain_epochs: int = 0,
    standardize: bool = True,
    n_classes: int | None = None,
) -> Autoencoder:
    """Train z = f(x) and r = g(z) to minimise the mean reconstruction loss plus weighted penalties.

    The modules see the samples centred and divided by one deviation, so the defaults and the penalties' weights suit
    any units. The whole training works under `jit` and `vmap`. Its derivative is that of the steps themselves, with
    one epoch's states in memory at a time. A loss that turns non-finite stops it, keeps the last good parameters and
    sets `Status.NOT_CONVERGED`.

    Args:
        key: For the start, the order of the rows and the noise.
        x: n×p rows, or with `encoder` n samples of any shape. They may be sharded over a mesh. Data larger than
            memory is a `numpy.memmap`, or a source of batches: an iterable that can be read again, or a function that
            returns an iterator. A batch is samples, or `(samples, labels)`.
        n_components: The number of codes.
        y: Classes, or real targets: floats, or a matrix. NaN, `None` or a masked entry marks an unlabelled row.
        encoder: A Linen module; an `nn.MLP` by default. If it returns `(codes, skips)`, the decoder gets both. If its
            `__call__` has an argument `train` or `deterministic`, that tells it the mode.
        decoder: A Linen module; by default the mirror of the encoder. If its range is limited, as by a final sigmoid,
            its output is taken in the data's own units.
        hidden: The hidden widths of the default encoder, (256, 64). `()` makes it linear.
        loss: `"squared"`, `"l1"`, `"huber"`, or `"bernoulli"` for data in [0, 1], where the decoder gives logits.
        delta: Huber's δ in the data's units; by default the data's deviation.
        noise: Corrupts the encoder's input: the σ of Gaussian noise in the data's units, an `nn.MaskingNoise`, or a
            function of a key and a batch.
        penalties: `{name: (weight, term)}`, where a term is a function of an `nn.Context`. By default there are none,
            or with `y` an `nn.Supervised` of weight p/10.
        optimizer: Any optax optimiser; Adam by default.
        learning_rate: That of the default optimiser, 1e-3.
        epochs: Passes over every row. By default enough for 2,000 steps, but from 10 to 500.
        batch_size: The rows in a step. The last batch of an epoch overlaps the one before it.
        validation: Held-out samples, or `(samples, labels)`. The fit keeps the epoch that does best on them.
        patience: The epochs without a better held-out loss after which to stop; `None` never stops.
        pretrain_epochs: If positive, first train each layer of an `nn.MLP` for that long, as a shallow autoencoder of
            the frozen codes below it. `epochs` then fine-tune the stack.
        standardize: Whether to centre and scale the samples and the real targets.
        n_classes: If given, the labels are codes in `[0, n_classes)`, and may be traced.

    >>> import jax
    >>> x = jax.random.normal(jax.random.key(1), (64, 5))
    >>> autoencoder(jax.random.key(0), x, 2, hidden=(), epochs=2).transform(x).shape
    (64, 2)
    """
    n_components, loss = as_count("n_components", n_components), one_of("loss", loss, *LOSSES)
    if delta is not None and loss != "huber":
        raise ValueError('`delta` belongs to `loss="huber"` only.')
    data = as_data_source(x, y, n_classes, flat=encoder is None)
    schema, dtype = data.schema, data.schema.dtype
    model = Model(
        *as_modules(encoder, decoder, hidden, n_components, schema.shape), schema, n_components, loss == "bernoulli"
    )
    if as_count("pretrain_epochs", pretrain_epochs, least=0):
        require_stack(model)
    width = None if delta is None else as_option("delta", delta, dtype)
    objective = Objective(model, penalties_for(schema, penalties), as_noise(noise, dtype), width, loss)
    fit, held_out, epochs = begin(
        Autoencoder,
        key,
        data,
        objective,
        optimizer,
        learning_rate,
        epochs,
        batch_size,
        validation,
        patience,
        standardize,
    )
    return (pretrained(fit, data, pretrain_epochs) if pretrain_epochs else fit)._advanced(data, held_out, epochs)


def penalties_for(schema: Schema, penalties: Any) -> Penalties:
    """Convert the option `penalties`. Labels alone bring a head, whose weight grows as the reconstruction loss does."""
    if penalties is None:
        penalties = {"supervised": (math.prod(schema.shape) / 10, Supervised())} if schema.has_labels else {}
    return as_penalties("penalties", penalties, schema.dtype)
