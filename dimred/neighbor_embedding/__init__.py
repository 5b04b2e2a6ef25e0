"""SNE, symmetric SNE and t-SNE. The fits are `dimred.<name>`; their result, start and step are here."""

from dimred.neighbor_embedding._descent import State
from dimred.neighbor_embedding._embedding import Embedding
from dimred.neighbor_embedding._start import start
from dimred.neighbor_embedding._step import step

__all__ = ["Embedding", "State", "start", "step"]
