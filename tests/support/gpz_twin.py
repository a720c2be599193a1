"""GPz in plain NumPy, as the papers write it: a loop over rows and bases, with no expansion."""

import numpy as np

from photzplug import Cell, Sources, Training


def basis_values(x, sigma, centres, shapes, mean, covariance):
    """phi averaged over the noise, and over missing features drawn from the Gaussian given."""
    phi = np.empty((len(x), len(centres)))
    widths = np.linalg.inv(shapes.mT @ shapes)
    for i, row in enumerate(x):
        seen = ~np.isnan(row)
        gain = covariance[:, seen] @ np.linalg.inv(covariance[seen][:, seen])
        spread = covariance - gain @ covariance[seen]
        if sigma is not None:
            spread += gain * sigma[i, seen] ** 2 @ gain.T
        offsets = mean + gain @ (row - mean)[seen] - centres
        phi[i] = np.sqrt(np.linalg.det(widths)) * _bell(offsets, widths + spread)
    return phi


def _bell(offsets, covariances):
    q = np.einsum("ja,jab,jb->j", offsets, np.linalg.inv(covariances), offsets)
    return np.exp(-q / 2) / np.sqrt(np.linalg.det(covariances))


def marginal_likelihood(phi, y, weights, parameters, heteroscedastic):
    """-L / rows, and the posterior mean and covariance of the weights."""
    s = parameters.b + phi @ parameters.v
    precision, alpha = weights * np.exp(-s), np.exp(parameters.ln_alpha)
    hessian = phi.T @ (precision[:, None] * phi) + np.diag(alpha)
    w = np.linalg.solve(hessian, phi.T @ (precision * y))
    total = precision @ (phi @ w - y) ** 2 + weights @ (s + np.log(2 * np.pi))
    total += np.linalg.slogdet(hessian)[1] + alpha @ w**2 - parameters.ln_alpha.sum()
    if heteroscedastic:
        tau = np.exp(parameters.ln_tau)
        total += np.sum(tau * parameters.v**2 - parameters.ln_tau + np.log(2 * np.pi))
    return total / (2 * len(y)), w, np.linalg.inv(hessian)


def predict_exact(model, features):
    """The mean, density variance and noise variance of complete rows."""
    x = (features - model.offset) / model.scale
    offsets = np.einsum(
        "jab,ijb->ija", model.shapes, (x @ model.rotation.T)[:, None] - model.centres
    )
    phi = np.exp(-(offsets**2).sum(axis=2) / 2)
    density = np.einsum("ij,jk,ik->i", phi, model.w_covariance, phi)
    return model.z_mean + x @ model.trend + phi @ model.w, density, np.exp(model.b + phi @ model.v)


def sources_of(magnitudes, errors, bands, z=None, columns=None):
    """Sources with these AB magnitudes. NaN is not observed."""
    n_rows = len(magnitudes)
    flux = 10 ** (0.4 * (23.9 - magnitudes))
    state = np.where(np.isnan(flux), Cell.NOT_OBSERVED, Cell.MEASURED).astype(np.uint8)
    return Sources(
        np.arange(n_rows), tuple(bands), bands[0], flux, flux * errors * 0.4 * np.log(10), state,
        np.full(n_rows, np.nan) if z is None else z, np.zeros(n_rows, bool), columns or {},
    )  # fmt: skip


def training_of(sources, weights=None, unlabelled=None):
    return Training(
        sources,
        np.ones(len(sources)) if weights is None else weights,
        np.arange(len(sources)) % 9 == 0,
        sources[:0] if unlabelled is None else unlabelled,
        np.random.default_rng(0),
    )
