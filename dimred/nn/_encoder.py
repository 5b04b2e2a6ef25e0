"""An encoder trained on losses of its codes, with no decoder."""

from typing import Any

from jaxtyping import Array

from dimred._core import as_count
from dimred.nn._context import as_penalties
from dimred.nn._data import as_data_source
from dimred.nn._denoising import as_noise
from dimred.nn._fitting import begin
from dimred.nn._model import Model, as_encoder
from dimred.nn._objective import Objective
from dimred.nn._results import TrainedEncoder


def train_encoder(
    key: Array,
    x: Any,
    n_components: int,
    terms: Any,
    *,
    y: Any = None,
    encoder: Any = None,
    hidden: Any = None,
    noise: Any = None,
    optimizer: Any = None,
    learning_rate: Any = None,
    epochs: int | None = None,
    batch_size: int = 128,
    validation: Any = None,
    patience: int | None = 10,
    standardize: bool = True,
    n_classes: int | None = None,
) -> TrainedEncoder:
    """Train z = f(x) to minimise a weighted sum of terms, such as the losses in `dimred.losses`.

    The other arguments are those of `autoencoder`.

    Args:
        terms: `{name: (weight, term)}`, as for `penalties`. Here plain functions count in the held-out loss too.

    >>> import jax, dimred
    >>> x, y = jax.random.normal(jax.random.key(1), (64, 5)), [0, 1] * 32
    >>> terms = {"fisher": (1.0, dimred.nn.OnCodes(dimred.losses.fisher))}
    >>> train_encoder(jax.random.key(0), x, 1, terms, y=y, hidden=(), epochs=2).transform(x).shape
    (64, 1)
    """
    n_components = as_count("n_components", n_components)
    data = as_data_source(x, y, n_classes, flat=encoder is None)
    dtype = data.schema.dtype
    if not (terms := as_penalties("terms", terms, dtype, alone=True)):
        raise ValueError("`terms` is empty, so there is nothing to minimise.")
    model = Model(as_encoder(encoder, hidden, n_components), None, data.schema, n_components)
    objective = Objective(model, terms, as_noise(noise, dtype))
    fit, held_out, epochs = begin(
        TrainedEncoder,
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
    return fit._advanced(data, held_out, epochs)
