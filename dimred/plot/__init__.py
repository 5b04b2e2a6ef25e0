"""Pictures of fits, on matplotlib. Each function draws on `ax`, or on a new figure, and returns the `Axes`."""

from dimred._core.extras import require_extra

require_extra("plot")

from dimred.plot._curves import history, spectrum  # noqa: E402
from dimred.plot._images import images, latent_grid, reconstructions  # noqa: E402
from dimred.plot._points import ellipses, embedding  # noqa: E402

__all__ = ["ellipses", "embedding", "history", "images", "latent_grid", "reconstructions", "spectrum"]
