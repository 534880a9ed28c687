"""Synthetic matrices for the tile low-rank benchmarks and checks, written with NumPy alone."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

PUPIL_RADIUS, OUTER_SCALE, FRIED_PARAMETER = 4.0, 25.0, 0.15
HEIGHTS, WEIGHTS = np.array([0.0, 4000.0, 12000.0]), np.array([0.6, 0.25, 0.15])
RING_RADIUS = math.radians(17.5 / 3600)


def lattice(across: int, up: int) -> Array:
    """Whole-number points, with x varying fastest."""
    y, x = np.divmod(np.arange(across * up), across)
    return np.stack([x, y], axis=1).astype(np.float64)


def seismic_kernel(hertz: Sequence[float], shrink: int = 1) -> tuple[NDArray[np.complex64], Array, Array]:
    """Three flat reflectors under a 20 Hz Ricker wavelet: G[f, source, receiver], and where those two are."""
    sources, receivers = 20 * lattice(64 // shrink, 48 // shrink), 20 * lattice(64 // shrink, 32 // shrink) + 10
    squares, place = np.unique(((sources[:, None] - receivers) ** 2).sum(axis=2), return_inverse=True)
    paths = np.sqrt(squares[:, None] + 4 * np.array([300, 550, 800]) ** 2)
    kernel = np.empty((len(hertz), len(sources), len(receivers)), np.complex64)
    for matrix, f in zip(kernel, hertz, strict=True):
        echoes = np.exp(-2j * np.pi * f * paths / 2000) / (4 * np.pi * paths) @ [0.3, -0.2, 0.25]
        matrix[:] = ((f / 20) ** 2 * np.exp(-((f / 20) ** 2)) * echoes)[place.reshape(matrix.shape)]
    return kernel, sources, receivers


def disc(radius: float, offset: float) -> Array:
    """The whole-number points that are within the radius once the offset is added."""
    reach = int(radius) + 1
    points = lattice(2 * reach + 1, 2 * reach + 1) - reach
    inside: Array = points[np.hypot(*(points + offset).T) <= radius]
    return inside


def star_ring(stars: int) -> Array:
    angles = 2 * np.pi * np.arange(stars) / stars
    return np.asarray(RING_RADIUS * np.stack([np.cos(angles), np.sin(angles)], axis=1), np.float64)


def fourier_reconstructor(pitch: float, stars: int, side: int) -> tuple[NDArray[np.float32], list[Array], Array]:
    """R[actuator, channel, subaperture] for an infinite aperture, in raster order; the mirrors; the subapertures."""
    k = np.stack(np.meshgrid(np.fft.fftfreq(side, pitch), np.fft.fftfreq(side, pitch)), axis=-1)
    footprints = pitch / 2 + HEIGHTS[:, None] * np.repeat(star_ring(stars), 2, axis=0)[:, None]
    difference = np.tile(2j / pitch * np.sin(np.pi * pitch * k), stars)
    m = difference[..., None] * np.exp(2j * np.pi * np.einsum("yxe,cle->yxcl", k, footprints))
    spectrum = WEIGHTS * ((k**2).sum(axis=-1, keepdims=True) + OUTER_SCALE**-2) ** (-11 / 6)
    cross = spectrum[..., None] * m.conj().swapaxes(-1, -2)
    slopes = m @ cross
    noise = 0.05 * np.einsum("yxcc->yxc", slopes).real.mean()
    filters = np.fft.ifft2(cross @ np.linalg.inv(slopes + noise * np.eye(2 * stars)), axes=(0, 1)).real

    subapertures = disc(PUPIL_RADIUS / pitch, 0.5)
    mirrors = [disc((PUPIL_RADIUS + height * RING_RADIUS) / pitch + 0.5, 0) for height in HEIGHTS]
    blocks = []
    for layer, mirror in enumerate(mirrors):
        apart = (mirror[:, None] - subapertures).astype(int) % side
        blocks.append(filters[:, :, layer].astype(np.float32)[apart[..., 1], apart[..., 0]].swapaxes(1, 2))
    return np.concatenate(blocks), mirrors, subapertures


def von_karman(distance: Array) -> Array:
    """The phase covariance: a Matern of smoothness 5/6, with Bessel's K from its integral by the trapezoid rule."""
    nu, step = 5 / 6, 0.1
    x, t = 2 * np.pi * distance / OUTER_SCALE, step * np.arange(300)
    bessel = step * (np.exp(-x[..., None] * np.cosh(t)) @ np.cosh(nu * t) - np.exp(-x) / 2)
    variance = 0.0863 * (OUTER_SCALE / FRIED_PARAMETER) ** (5 / 3)
    covariance: Array = variance * np.where(x > 1e-9, 2 ** (1 - nu) / math.gamma(nu) * x**nu * bessel, 1)
    return covariance


def exact_covariances(pitch: float, stars: int) -> tuple[Array, Array, Array]:
    """Caa, Cas and Css for one mirror on the axis, less piston, in Hilbert order and channel after channel."""
    actuators, subapertures = disc(PUPIL_RADIUS / pitch + 0.5, 0), disc(PUPIL_RADIUS / pitch, 0.5)
    actuators, subapertures = actuators[hilbert_order(actuators)], subapertures[hilbert_order(subapertures)]
    reach = 2 * int(PUPIL_RADIUS / pitch) + 2
    offsets = pitch * (lattice(2 * reach + 1, 2 * reach + 1) - reach)
    # A measurement is a sum of terms: a factor, a shift from its grid point, and a direction on the sky.
    Terms = list[tuple[float, Array, Array]]
    phase: Terms = [(1.0, np.zeros(2), np.zeros(2))]
    channels: list[Terms] = [
        [(sign / pitch, pitch / 2 * (1 + sign * axis), star) for sign in (1, -1)]
        for star in star_ring(stars)
        for axis in np.eye(2)
    ]

    def covariance(first: Terms, at: Array, second: Terms, others: Array) -> Array:
        table = np.zeros(len(offsets))
        for a, p, t in first:
            for b, q, u in second:
                for height, weight in zip(HEIGHTS, WEIGHTS, strict=True):
                    table += a * b * weight * von_karman(np.hypot(*(offsets + p - q + height * (t - u)).T))
        found: Array = table[((at[:, None] - others + reach) @ [1, 2 * reach + 1]).astype(int)]
        return found

    css = np.block([[covariance(c, subapertures, d, subapertures) for d in channels] for c in channels])
    css[np.diag_indices_from(css)] *= 1.05
    cas = np.hstack([covariance(phase, actuators, c, subapertures) for c in channels])
    piston_free = np.eye(len(actuators)) - 1 / len(actuators)
    caa = piston_free @ covariance(phase, actuators, phase, actuators) @ piston_free
    return caa, piston_free @ cas, css


def hilbert_order(points: Array) -> NDArray[np.intp]:
    shifted = points - points.min(axis=0)
    x, y = np.rint(shifted / shifted.max() * 65535).astype(np.int64).T
    key = np.zeros(len(points), np.int64)
    for bit in range(15, -1, -1):
        right, up = x >> bit & 1, y >> bit & 1
        key += (3 * right ^ up) << 2 * bit
        x, y = np.where(up, x, y ^ 65535 * right), np.where(up, y, x ^ 65535 * right)
    return np.argsort(key, kind="stable")
