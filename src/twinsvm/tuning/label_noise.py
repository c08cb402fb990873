"""Calibrate held-out scores under class-conditional label noise.

The true class has the probabilities softmax(sharpness * scores + offsets). A row of class j keeps
its label with probability 1 - rates[j], and otherwise gets one of the others at random. The log
sharpness and the offsets have standard normal priors. The mean rate has an exponential prior, so
scores that carry no information are explained by overlap and not by noise.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from twinsvm.tuning.samples import Samples
from twinsvm.utils.arrays import Floats, Ints

MAX_NOISE_RATE = 0.45
RATE_PRIOR_MEAN = 0.2
MAX_ROWS = 20_000
_RATE_UNIT = 0.1  # rates are optimised in this unit, so that all parameters have similar curvature


class NoiseModel(NamedTuple):
    """The calibration of the scores, and each class's noise rate."""

    sharpness: float
    offsets: Floats
    rates: Floats

    def compute_joint(self, scores: Floats, labels: Ints) -> tuple[Floats, Floats]:
        """Return P(class | x), and P(class, observed label | x), for each row and class."""
        prior = softmax(self.sharpness * scores + self.offsets, axis=1)
        joint, rows = prior * self.rates / (len(self.rates) - 1), np.arange(len(labels))
        joint[rows, labels] = prior[rows, labels] * (1 - self.rates[labels])
        return prior, joint

    def compute_posterior(self, scores: Floats, labels: Ints) -> Floats:
        """Return P(class | x, observed label) for each row and class."""
        joint = self.compute_joint(scores, labels)[1]
        return joint / joint.sum(axis=1, keepdims=True)


def _maximize_posterior(
    scores: Floats, labels: Ints, counts: Floats, rate_bounds: list[tuple[float, float]]
) -> tuple[float, NoiseModel]:
    """Fit one shared rate or one for each class, as `rate_bounds` has, and return the loss too."""
    n_classes, rows = scores.shape[1], np.arange(len(labels))

    def unpack_params(params: Floats) -> NoiseModel:
        rates = np.full(n_classes, _RATE_UNIT * params[1 + n_classes :])
        return NoiseModel(np.exp(params[0]), params[1 : 1 + n_classes], rates)

    def compute_loss(params: Floats) -> tuple[Floats, Floats]:
        model, penalized = unpack_params(params), params[: 1 + n_classes]
        prior, joint = model.compute_joint(scores, labels)
        likelihood = joint.sum(axis=1)
        posterior = joint * (counts / likelihood)[:, None]
        residuals = counts[:, None] * prior - posterior
        by_logit = np.append(model.sharpness * np.vdot(residuals, scores), residuals.sum(axis=0))
        n_kept = np.bincount(labels, posterior[rows, labels], n_classes)
        by_rate = n_kept / (1 - model.rates) - (posterior.sum(axis=0) - n_kept) / model.rates
        by_rate = _RATE_UNIT * by_rate.reshape(len(rate_bounds), -1).sum(axis=1)
        prior_loss = penalized @ penalized / 2 + model.rates.mean() / RATE_PRIOR_MEAN
        by_rate += _RATE_UNIT / RATE_PRIOR_MEAN / len(rate_bounds)
        return prior_loss - counts @ np.log(likelihood), np.append(by_logit + penalized, by_rate)

    start = np.append(np.zeros(1 + n_classes), np.ones(len(rate_bounds)))
    bounds = [*[(-20, 20)] * (1 + n_classes), *np.divide(rate_bounds, _RATE_UNIT)]
    result = minimize(compute_loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-9)
    return result.fun, unpack_params(result.x)


def fit_noise_model(samples: Samples, scores: Floats, rates: Floats | None = None) -> NoiseModel:
    """Fit the calibration of held-out `scores` and, unless they are given, the `rates`.

    Classes get rates of their own only if Schwarz's criterion (BIC) prefers that to a shared rate.
    """
    rows, n_classes = samples.select_balanced(MAX_ROWS), scores.shape[1]
    counts = samples.compute_sampling_weights(rows, samples.counts)
    data = scores[rows], samples.labels[rows], counts
    if rates is not None:
        return _maximize_posterior(*data, [(rate, rate) for rate in rates])[1]
    bounds = [(1 / (len(rows) + 50), MAX_NOISE_RATE)]
    shared_loss, shared = _maximize_posterior(*data, bounds)
    separate_loss, separate = _maximize_posterior(*data, bounds * n_classes)
    penalty = (n_classes - 1) / 2 * np.log(len(rows))
    return separate if separate_loss + penalty < shared_loss else shared


def apply_label_noise(clean: Floats, noise: float, n_classes: int) -> Floats:
    """Return the probability of an observed label, under symmetric label noise of rate `noise`."""
    return (1 - noise) * clean + noise * (1 - clean) / (n_classes - 1)


def apply_excess_noise(logits: Floats, rates: Floats) -> Floats:
    """Add to the true classes' `logits` the noise by which each rate exceeds the lowest.

    `apply_label_noise` at the lowest rate then gives the probability of each observed label.
    """
    if np.ptp(rates) == 0:
        return logits
    n_others = len(rates) - 1
    transitions = np.outer(rates - rates.min(), np.ones(len(rates))) / n_others
    np.fill_diagonal(transitions, 1 - rates - rates.min() / n_others)
    return np.log(softmax(logits, axis=1) @ transitions + np.finfo(float).tiny)
