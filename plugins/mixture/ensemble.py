"""Training and evaluating the ensemble."""

from typing import Any

import numpy as np

from photzplug._ext.mixture import Network

H: dict[str, Any] = {}


def fit_ensemble(x, y, weights, n_rows, jitter, rng):
    g = H.get
    centre, scale = float(y.mean()), float(y.std()) or 1.0
    y = ((y - centre) / scale).astype(np.float32)
    shape = [x.shape[1], g("width", 48), g("depth", 2), g("k", 8), g("rank", 2), 0.002 / scale]
    batch = g("batch", 128 if n_rows < 5000 else 256)
    steps = g("steps", int(10 * n_rows**0.55))
    network = Network(*shape, batch)
    members = []
    total = np.cumsum(weights)
    for _ in range(g("members", 4)):
        n = steps * batch
        counts = np.diff(np.floor(total * (n / total[-1]) + rng.random()), prepend=0).astype(int)
        rows = rng.permutation(np.repeat(np.arange(len(y), dtype=np.int32), counts))
        k, rank, width = shape[3], shape[4], shape[1]
        *hidden, head, bases = (rng.standard_normal(s) / np.sqrt(s[1]) for s in network.shapes)
        hidden[0] *= g("init", 1.0)
        centres = rows[:k][np.argsort(y[rows[:k]])]
        head *= 0.05
        head[k : 2 * k, width] = y[centres]
        head[2 * k :, width] = -0.7
        bases *= g("binit", 0.5)
        bases[:, 0] = -(bases[:, 1:] * np.tile(x[centres], (rank, 1))).sum(axis=1)
        parameters = np.concatenate([m.ravel() for m in (*hidden, head, bases)], dtype=np.float32)
        noise = (jitter * g("jitter", 4 / np.sqrt(n_rows))).astype(np.float32)
        rate = g("rate", 0.01)
        network.train(parameters, x, y, rows, noise, rate, g("decay", 2.0) / (rate * steps), rng, g("sides", 3), g("every", 16))
        members.append(parameters)
    return {"shape": shape, "members": np.array(members), "centre": centre, "scale": scale}


def predict_ensemble(ensemble, x):
    weights, means, sigmas = Network(*ensemble["shape"], 64).predict(ensemble["members"], x)
    scale = ensemble["scale"]
    return weights / len(ensemble["members"]), ensemble["centre"] + scale * means, scale * sigmas
