"""Maximum likelihood for the generalised Pareto distribution, one row of excesses at a time.

A row is padded with zeros, which are not excesses. Each row of `out` gets xi, sigma, the variance
of xi, the covariance and the variance of sigma. Where the likelihood rises all the way to xi = -1,
it gets that bound, the uniform distribution, and no variances.
"""

import math

from tailcast.compiling import Rows, SumsOut, Values, Weights, inline, kernel

_MOST_STEPS = 200


@inline
def _profile(z: Values, theta: float, scale: float, n: int) -> tuple[float, float, float]:
    """The means of log(1 + theta z), of z / (1 + theta z) and of its square, for z * scale."""
    logs, product, first, second = 0.0, 1.0, 0.0, 0.0
    for i in range(z.size):
        scaled = z[i] * scale
        term = 1 + theta * scaled
        ratio = scaled / term
        first += ratio
        second += ratio * ratio
        product *= term  # One logarithm serves many terms.
        if not 1e-150 < product < 1e150:
            logs += math.log(product)
            product = 1.0
    return (logs + math.log(product)) / n, first / n, second / n


@kernel
def fit_exact(excess: Rows, out: SumsOut) -> None:
    """Newton's method inside a bracket, on the profile in theta = xi / sigma (Grimshaw, 1993)."""
    for row in range(excess.shape[0]):
        z = excess[row]
        n, total, squares, cubes, top = 0, 0.0, 0.0, 0.0, 0.0
        for i in range(z.size):
            n += z[i] > 0
            total += z[i]
            squares += z[i] * z[i]
            cubes += z[i] * z[i] * z[i]
            top = z[i] if z[i] > top else top
        mean = total / n
        squares, cubes, wall = squares / (n * mean**2), cubes / (n * mean**3), -mean / top
        theta = (squares - 2) / squares  # By the method of moments.
        theta = theta if theta > 0.7 * wall else 0.7 * wall
        low, high = wall, math.inf
        out[row, 0], out[row, 1] = -1.0, top
        for _ in range(_MOST_STEPS):
            xi, first, second = _profile(z, theta, 1 / mean, n)
            if abs(theta) < -1e-3 * wall:  # Nearly exponential: the exact forms would cancel.
                sigma = 1 - theta * squares / 2 + theta * theta * cubes / 3
                rise, bend = 2 * theta * cubes / 3 - squares / 2, 2 * cubes / 3
            else:
                sigma = xi / theta
                rise = (first - sigma) / theta
                bend = -(second + 2 * rise) / theta
            slope = -rise / sigma - first
            information = bend / sigma - (rise / sigma) ** 2 - second
            if xi <= -1 or theta - wall < -1e-13 * wall:
                break
            if information > 0 and (slope * slope < 1e-15 * information or high - low < 1e-12):
                variance = 1 / (n * information)
                out[row, 0], out[row, 1] = xi, sigma * mean
                out[row, 2] = xi * xi / n + first * first * variance
                out[row, 3] = (xi * sigma / n + first * rise * variance) * mean
                out[row, 4] = (sigma * sigma / n + rise * rise * variance) * mean * mean
                break
            if slope > 0:
                low = theta
            else:
                high = theta
            # Short steps, because the maximum can be a small hump beside the wall.
            room = theta - wall
            step = slope / information if information > 0 else slope * math.inf
            theta += -room / 2 if step < -room / 2 else 4 * room if step > 4 * room else step
            if not low < theta < high:
                theta = (low + high) / 2


@inline
def _survival(t: float, xi: float) -> tuple[float, float, float]:
    """The chance of exceeding t times sigma, and its slopes in xi and in log sigma."""
    if t <= 0 or xi * t <= -1:
        return (1.0 if t <= 0 else 0.0), 0.0, 0.0
    ratio = t / (1 + xi * t)
    if abs(xi * t) < 1e-6:
        hazard, lean = t - xi * t * t / 2, t * t / 2
    else:
        hazard = math.log1p(xi * t) / xi
        lean = (hazard - ratio) / xi
    chance = math.exp(-hazard)
    return chance, chance * lean, chance * ratio


@kernel
def fit_intervals(excess: Rows, steps: Weights, out: SumsOut) -> None:
    """Each of a sorted row's values stands for an interval, one step wide, around it.

    Ascends along the scores' outer product (Berndt, Hall, Hall and Hausman, 1974).
    """
    for row in range(excess.shape[0]):
        z, half = excess[row], steps[row] / 2
        n, total = 0, 0.0
        for i in range(z.size):
            n += z[i] > 0
            total += z[i]
        xi, sigma, best = 0.0, total / n, -math.inf
        along_xi, along_sigma, gain, length = 0.0, 0.0, 0.0, 1.0
        for _ in range(_MOST_STEPS):
            new_xi, new_sigma = xi + length * along_xi, sigma * math.exp(length * along_sigma)
            value, g, h, gg, gh, hh, tied = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0
            for i in range(z.size - n, z.size):
                tied += 1
                if i + 1 == z.size or z[i + 1] != z[i]:
                    lower = _survival((z[i] - half) / new_sigma, new_xi)
                    upper = _survival((z[i] + half) / new_sigma, new_xi)
                    chance = lower[0] - upper[0]
                    a, b = (lower[1] - upper[1]) / chance, (lower[2] - upper[2]) / chance
                    value += tied * math.log(chance)
                    g, h = g + tied * a, h + tied * b
                    gg, gh, hh = gg + tied * a * a, gh + tied * a * b, hh + tied * b * b
                    tied = 0
            if not value > best + 0.25 * length * gain:
                length /= 2
                if length < 1e-9:
                    break
                continue
            xi, sigma, best, size = new_xi, new_sigma, value, gg * hh - gh * gh
            along_xi, along_sigma = (hh * g - gh * h) / size, (gg * h - gh * g) / size
            gain, length = g * along_xi + h * along_sigma, 1.0
            out[row, 0], out[row, 1] = xi, sigma
            out[row, 2], out[row, 3] = hh / size, -gh / size * sigma
            out[row, 4] = gg / size * sigma * sigma
            if xi <= -1:
                out[row, 0], out[row, 1] = -1.0, z[z.size - 1] + half
                out[row, 2] = out[row, 3] = out[row, 4] = math.nan
            if xi <= -1 or not gain > 1e-8:
                break
