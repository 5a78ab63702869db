"""Four small networks that really train. They are in NumPy, where an epoch takes a millisecond."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from sklearn.datasets import load_digits, make_friedman1, make_hastie_10_2

from .tasks import Params, Point, Range, Task

_EPOCHS = 30


class _Network:
    """One hidden layer, whose weights are views of one vector."""

    def __init__(self, sizes: tuple[int, int, int], scale: float, source: Any) -> None:
        inputs, hidden, outputs = sizes
        shapes = (inputs, hidden), (1, hidden), (hidden, outputs), (1, outputs)
        ends = np.cumsum([rows * columns for rows, columns in shapes])
        self.weights = source.uniform(-scale, scale, ends[-1]).astype("f")
        parts = np.split(self.weights, ends[:-1])
        self._layers = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def __call__(self, x: Any) -> Any:
        w1, b1, w2, b2 = self._layers
        self._x, self._inner = x, np.maximum(x @ w1 + b1, 0)
        return self._inner @ w2 + b2

    def gradient(self, error: Any) -> Any:
        back = error @ self._layers[2].T * (self._inner > 0)
        parts = self._x.T @ back, back.sum(0), self._inner.T @ error, error.sum(0)
        return np.concatenate([part.ravel() for part in parts]) / len(error)


@cache
def _data(name: str) -> tuple[Any, Any]:
    if name == "digits":
        x, y = load_digits(return_X_y=True)
        return (x / 16).astype("f"), np.eye(10, dtype="f")[y]
    if name == "hastie":
        x, y = make_hastie_10_2(1200, random_state=0)
        return x.astype("f"), np.eye(2, dtype="f")[(y > 0).astype(int)]
    x, y = make_friedman1(1200, noise=0.5, random_state=0)
    return (x * 2 - 1).astype("f"), ((y - y.mean()) / y.std()).astype("f")[:, None]


def _log_odds(logits: Any) -> Any:
    logits = logits - logits.max(1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(1, keepdims=True))


def _digits(params: Params, seed: int) -> Iterator[Point]:
    """Adam at a constant rate, scored by its cross-entropy."""
    (x, y), source = _data("digits"), np.random.default_rng(seed)
    net = _Network((64, params["hidden"], 10), params["scale"], source)
    mean, square, step = np.zeros_like(net.weights), np.zeros_like(net.weights), 0
    for epoch in range(1, _EPOCHS + 1):
        for batch in source.permutation(1200).reshape(8, -1):
            gradient = net.gradient(np.exp(_log_odds(net(x[batch]))) - y[batch])
            gradient += params["decay"] * net.weights
            mean += params["1-beta1"] * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            step += 1
            rate = params["lr"] * (1 - 0.99**step) ** 0.5 / (1 - (1 - params["1-beta1"]) ** step)
            net.weights -= rate * mean / (np.sqrt(square) + 1e-8)
        yield Point(1, epoch, float(-(_log_odds(net(x[1200:])) * y[1200:]).sum(1).mean()))


def _friedman(params: Params, seed: int) -> Iterator[Point]:
    """SGD with momentum, a warm-up and a cosine decay, scored by its squared error."""
    (x, y), source = _data("friedman"), np.random.default_rng(seed)
    net = _Network((10, params["hidden"], 1), params["scale"], source)
    speed = np.zeros_like(net.weights)
    for epoch in range(1, _EPOCHS + 1):
        rate = params["lr"] * min(1, epoch / (1 + params["warm_up"] * _EPOCHS))
        rate *= (1 + math.cos(math.pi * (epoch - 1) / _EPOCHS)) / 2
        with np.errstate(all="ignore"):
            for batch in source.permutation(800).reshape(8, -1):
                speed *= 1 - params["1-momentum"]
                speed += net.gradient(net(x[batch]) - y[batch]) + params["decay"] * net.weights
                net.weights -= rate * speed
            loss = float(((net(x[800:]) - y[800:]) ** 2).mean())
        yield Point(1, epoch, loss if math.isfinite(loss) else math.nan)


def _denoiser(params: Params, seed: int) -> Iterator[Point]:
    """RMSprop with a linear decay, which takes noise off the digits. It is scored by its squared error."""
    (y, _), source = _data("digits"), np.random.default_rng(seed)
    x = y + np.random.default_rng(0).normal(0, 0.3, y.shape).astype("f")
    net = _Network((64, params["hidden"], 64), params["scale"], source)
    square = np.zeros_like(net.weights)
    for epoch in range(1, _EPOCHS + 1):
        rate = params["lr"] * (1 - (epoch - 1) / _EPOCHS)
        for batch in source.permutation(600).reshape(6, -1):
            gradient = net.gradient(net(x[batch]) - y[batch]) + params["decay"] * net.weights
            square += params["1-alpha"] * (gradient**2 - square)
            net.weights -= rate * gradient / (np.sqrt(square) + 1e-8)
        yield Point(1, epoch, float(((net(x[600:900]) - y[600:900]) ** 2).mean()))


def _hastie(params: Params, seed: int) -> Iterator[Point]:
    """SGD with momentum and a warm-up, whose rate drops twice. It is scored by its cross-entropy."""
    (x, y), source = _data("hastie"), np.random.default_rng(seed)
    net = _Network((10, params["hidden"], 2), params["scale"], source)
    speed = np.zeros_like(net.weights)
    for epoch in range(1, _EPOCHS + 1):
        rate = params["lr"] * min(1, epoch / (1 + params["warm_up"] * _EPOCHS))
        rate /= 10 ** ((epoch > 18) + (epoch > 26))
        with np.errstate(all="ignore"):
            for batch in source.permutation(800).reshape(8, -1):
                speed *= 1 - params["1-momentum"]
                speed += net.gradient(np.exp(_log_odds(net(x[batch]))) - y[batch])
                speed += params["decay"] * net.weights
                net.weights -= rate * speed
            loss = float(-(_log_odds(net(x[800:])) * y[800:]).sum(1).mean())
        yield Point(1, epoch, loss if math.isfinite(loss) else math.nan)


_NETWORK = {
    "hidden": Range(8, 96),
    "scale": Range(1e-3, 1.0, log=True),
    "decay": Range(1e-7, 1e-1, log=True),
}
_ADAM = {"lr": Range(1e-5, 1.0, log=True), "1-beta1": Range(0.01, 1.0, log=True)}
_RMSPROP = {"lr": Range(1e-5, 1.0, log=True), "1-alpha": Range(1e-3, 0.5, log=True)}
_SGD = {
    "lr": Range(1e-4, 3.0, log=True),
    "1-momentum": Range(0.01, 1.0, log=True),
    "warm_up": Range(0.0, 0.5),
}
LIVE = [
    Task("digits", "live", _NETWORK | _ADAM, _EPOCHS, _EPOCHS, _digits),
    Task("denoiser", "live", _NETWORK | _RMSPROP, _EPOCHS, _EPOCHS, _denoiser),
    Task("friedman", "live", _NETWORK | _SGD, _EPOCHS, _EPOCHS, _friedman),
    Task("hastie", "live", _NETWORK | _SGD, _EPOCHS, _EPOCHS, _hastie),
]
