"""Training a VAE."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.case import Case, ours, peer

_HIDDEN, _LATENTS, _BATCH, _EPOCHS = 400, 20, 128, 10
_SCORED_ROWS = 10_000


def _ours(dimred: Any, x: Any) -> Any:
    import jax

    encoder = dimred.nn.MLP(_LATENTS, (_HIDDEN,), "relu")
    return dimred.vae(
        jax.random.key(0), x, _LATENTS, encoder=encoder, likelihood="bernoulli", epochs=_EPOCHS, batch_size=_BATCH
    )


def _our_layers(fit: Any) -> np.ndarray:
    """The four layers as the scorer reads them, with the standardisation folded into the first."""
    stacks = fit.params["encoder"]["doubled"], fit.params["decoder"]
    layers = [(np.asarray(layer["kernel"]), np.asarray(layer["bias"])) for stack in stacks for layer in stack.values()]
    kernel = layers[0][0] / float(fit.model.scale)
    layers[0] = kernel, layers[0][1] - np.asarray(fit.model.mean) @ kernel
    return np.concatenate([part.ravel() for layer in layers for part in layer])


def _torch(torch: Any, x: Any) -> Any:
    torch.manual_seed(0)
    encoder, decoder = (
        torch.nn.Sequential(torch.nn.Linear(first, _HIDDEN), torch.nn.ReLU(), torch.nn.Linear(_HIDDEN, last))
        for first, last in ((x.shape[1], 2 * _LATENTS), (_LATENTS, x.shape[1]))
    )
    parameters = [*encoder.parameters(), *decoder.parameters()]
    optimizer = torch.optim.Adam(parameters, 1e-3, fused=True)
    for _ in range(_EPOCHS):
        for rows in torch.randperm(len(x)).split(_BATCH):
            batch = x[rows]
            mean, log_variance = encoder(batch).chunk(2, 1)
            logits = decoder(mean + (log_variance / 2).exp() * torch.randn_like(mean))
            surprise = torch.nn.functional.binary_cross_entropy_with_logits(logits, batch, reduction="sum")
            kl = (mean**2 + log_variance.exp() - log_variance - 1).sum() / 2
            optimizer.zero_grad()
            ((surprise + kl) / len(batch)).backward()
            optimizer.step()
    return parameters


def _tensor(array: np.ndarray) -> Any:
    import torch

    return torch.from_numpy(array)


def scorer(x: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    """The mean ELBO of the held-out images, from the four layers' kernels and biases in one vector."""
    held_out, width = datasets.fashion()[0][-_SCORED_ROWS:], x.shape[1]
    shapes = (width, _HIDDEN), (_HIDDEN, 2 * _LATENTS), (_LATENTS, _HIDDEN), (_HIDDEN, width)
    noise = np.random.default_rng(0).standard_normal((len(held_out), _LATENTS), np.float32)

    def score(vector: np.ndarray) -> dict[str, float]:
        parts = np.split(vector, np.cumsum([(rows + 1) * columns for rows, columns in shapes])[:-1])
        layers = [part.reshape(-1, columns) for part, (_, columns) in zip(parts, shapes, strict=True)]

        def two_layers(rows: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.maximum(rows @ first[:-1] + first[-1], 0) @ second[:-1] + second[-1]

        mean, log_variance = np.split(two_layers(held_out, *layers[:2]), 2, axis=1)
        logits = two_layers(mean + np.exp(log_variance / 2) * noise, *layers[2:])
        kl = (mean**2 + np.exp(log_variance) - log_variance - 1).sum(1) / 2
        return {"held-out ELBO": float(-((np.logaddexp(0, logits) - held_out * logits).sum(1) + kl).mean())}

    return score


CASES = [
    Case(
        "vae-fashion",
        f"VAE 784-{_HIDDEN}-{_LATENTS}, {_EPOCHS} epochs of 60,000 of Fashion",
        lambda: {"x": datasets.fashion()[0][:-_SCORED_ROWS]},
        (
            ours(_ours, _our_layers),
            peer(
                "PyTorch",
                "torch",
                _torch,
                to_native=_tensor,
                output=lambda parameters: np.concatenate([each.detach().numpy().T.ravel() for each in parameters]),
            ),
        ),
        scorer,
    )
]
