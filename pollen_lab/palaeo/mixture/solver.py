"""Many small convex problems at once, so that all the draws of a bootstrap are fitted together."""

from collections.abc import Callable

import numpy as np

# From weights `[component, problem]` to gradients of that shape, and Hessians `[component, component, problem]`.
Derivatives = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_TOLERANCE, _MAX_STEPS = 1e-8, 200


def minimise(derivatives: Derivatives, components: int, problems: int) -> np.ndarray:
    """Each problem's best weights of 0 or more, by a primal-dual interior point method. They should sum to about 1."""
    weights = np.full((components, problems), 1 / components)
    duals = np.full_like(weights, 0.1)
    diagonal = np.arange(components)
    for _ in range(_MAX_STEPS):
        gradient, hessian = derivatives(weights)
        error = (weights * np.maximum(duals, np.abs(gradient - duals))).mean(axis=0)
        if error.max() < _TOLERANCE:
            return weights
        barrier = 0.1 * np.maximum(error, 0.01 * _TOLERANCE) / weights
        hessian[diagonal, diagonal] += duals / weights
        change = _solve(hessian, barrier - gradient)
        duals = _advance(duals, barrier - duals - duals / weights * change)
        weights = _advance(weights, change)
    raise ArithmeticError("The mixture's weights did not converge.")


def _advance(values: np.ndarray, change: np.ndarray) -> np.ndarray:
    """The whole step, or as much of it as leaves every value a tenth of itself."""
    return values + change / np.maximum((-change / values).max(axis=0) / 0.9, 1)


def _solve(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Gauss-Jordan elimination across all problems, since numpy's solver takes them one at a time."""
    system = np.concatenate([matrices, vectors[:, None]], axis=1)
    for pivot in range(len(system)):
        row = system[pivot] / system[pivot, pivot]
        system -= system[:, pivot, None] * row
        system[pivot] = row
    return system[:, -1]
