"""Flax modules, losses, penalties and the one trainer behind autoencoders, VAEs and parametric maps."""

from dimred.nn._context import Context, Penalty
from dimred.nn._convolutional import ConvDecoder, ConvEncoder, UNetEncoder
from dimred.nn._denoising import GaussianNoise, MaskingNoise, denoising_score, exact_denoiser
from dimred.nn._dense import MLP, Critic, GaussianEncoder, Head, Linear, Residual, Shallow, Tied
from dimred.nn._diagnostics import Diagnosis
from dimred.nn._encoder import train_encoder
from dimred.nn._linear import Orthogonal, Whitened, best_decoder, linear_risk
from dimred.nn._losses import prior_kl, reconstruction_loss, reparameterize
from dimred.nn._matching import MMD, Adversarial
from dimred.nn._parametric import ParametricTSNE, parametric_tsne
from dimred.nn._regularizers import Contractive, KLSparsity, L1Sparsity, Lipschitz, WeightDecay
from dimred.nn._results import Autoencoder, TrainedEncoder
from dimred.nn._supervised import OnCodes, Supervised
from dimred.nn._vae import VAE

__all__ = [
    "MLP",
    "MMD",
    "VAE",
    "Adversarial",
    "Autoencoder",
    "Context",
    "Contractive",
    "ConvDecoder",
    "ConvEncoder",
    "Critic",
    "Diagnosis",
    "GaussianEncoder",
    "GaussianNoise",
    "Head",
    "KLSparsity",
    "L1Sparsity",
    "Linear",
    "Lipschitz",
    "MaskingNoise",
    "OnCodes",
    "Orthogonal",
    "ParametricTSNE",
    "Penalty",
    "Residual",
    "Shallow",
    "Supervised",
    "Tied",
    "TrainedEncoder",
    "UNetEncoder",
    "WeightDecay",
    "Whitened",
    "best_decoder",
    "denoising_score",
    "exact_denoiser",
    "linear_risk",
    "parametric_tsne",
    "prior_kl",
    "reconstruction_loss",
    "reparameterize",
    "train_encoder",
]
