"""The three ocean kernels as array formulas, for NumPy or JAX. Each maps named arrays to named outputs.

They follow the kernels' definitions, not the rearrangements in examples/ocean/, so that each checks the other.
Arrays are (x, y, z), with z upwards and two cells of halo at each end of x and y.
"""

import functools
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Array = Any  # NumPy's or JAX's
Arrays = Mapping[str, Array]
Window = tuple[tuple[int, int], tuple[int, int]]  # the cells left out at each end of x and of y

MODELS = Path(__file__).resolve().parents[1] / "examples/ocean"
INTERIOR: Window = ((2, 2), (2, 2))
FACES: tuple[Window, Window] = (((1, 2), (2, 2)), ((2, 2), (1, 2)))  # east and north
TEOS = {int(n): float(v) for n, v in re.findall(r"^let v(\d+) = (.*)", (MODELS / "eos.pde").read_text("utf-8"), re.M)}


@dataclass(frozen=True)
class Library:
    """`xp` is numpy or jax.numpy, and `scan` behaves as jax.lax.scan."""

    xp: Any
    scan: Callable[..., Any]


def plain_scan(step: Callable[..., Any], carry: Any, rows: Sequence[Array], reverse: bool = False) -> tuple[Any, Any]:
    results, direction = [], -1 if reverse else 1
    for row in list(zip(*rows, strict=True))[::direction]:
        carry, result = step(carry, row)
        results.append(result)
    return carry, [np.stack(column[::direction]) for column in zip(*results, strict=True)]


NUMPY = Library(np, plain_scan)


def on_grid(arrays: Arrays) -> dict[str, Array]:
    """Gives the vectors and the planes three dimensions."""

    def shape(name: str, array: Array) -> tuple[int, ...]:
        if array.ndim > 1:
            return (*array.shape[:2], -1)
        return (-1, 1, 1) if name.startswith("dx") else (1, -1, 1) if name.startswith(("dy", "cos")) else (1, 1, -1)

    return {name: array.reshape(shape(name, array)) for name, array in arrays.items()}


def cut(array: Array, window: Window, axis: int = 0, shift: int = 0) -> Array:
    """The values in a window that is moved along x or y."""
    for along, (low, high) in enumerate(window):
        if (length := array.shape[along]) > 1:
            moved = shift * (along == axis)
            array = array[(slice(None),) * along + (slice(low + moved, length - high + moved),)]
    return array


def neighbour(xp: Any, array: Array, axis: int, shift: int) -> Array:
    """The value one cell further along an axis, or back; beyond an end, the outermost value."""
    widths = [(shift < 0, shift > 0) if along == axis else (0, 0) for along in range(3)]
    kept = array[(slice(None),) * axis + (slice(1, None) if shift > 0 else slice(None, -1),)]
    return xp.pad(kept, np.array(widths, int), mode="edge")


def embed(xp: Any, array: Array, window: Window) -> Array:
    return xp.pad(array, (*window, (0, 0)))


def horner(coefficients: Sequence[Array], x: Array) -> Array:
    return functools.reduce(lambda value, coefficient: coefficient + x * value, reversed(coefficients))


def density_polynomials(xp: Any, s: Array, t: Array, primed: bool) -> tuple[list[Array], list[Array]]:
    """The coefficients of D and N by powers of pressure, or their derivatives in temperature."""

    def v(first: int, last: int) -> Array:
        series = [TEOS[n] for n in range(first, last + 1)]
        return horner([n * c for n, c in enumerate(series)][1:] or [0] if primed else series, t)

    root = xp.sqrt(s)
    d = [v(1, 4) + s * (v(5, 7) + root * v(8, 11)), v(12, 14) + s * v(15, 16), v(17, 19) + s * v(20, 20)]
    n0 = v(21, 25) + s * (v(26, 30) + s * v(36, 36) + root * v(31, 35))
    return d, [n0, v(37, 40) + s * v(41, 42), v(43, 45) + s * TEOS[46] * (1 if primed else t), v(47, 48)]


def eos_quadrature(library: Library, arrays: Arrays) -> Arrays:
    """Five Gauss-Legendre nodes, as in eos.pde."""
    s, t, p = arrays["sa"], arrays["ct"], arrays["p"]
    polynomials = (*density_polynomials(library.xp, s, t, False), *density_polynomials(library.xp, s, t, True))
    total = 0
    for node, weight in zip(*np.polynomial.legendre.leggauss(5), strict=True):
        d, n, d_t, n_t = (horner(polynomial, p * (1 + node) / 2) for polynomial in polynomials)
        total += weight / 2 * (n_t * d - n * d_t) / d**2
    return {"dHdT": 1e4 * p * total}


def eos_closed_form(library: Library, arrays: Arrays) -> Arrays:
    """N/D by partial fractions, integrated exactly. A name that ends in _t is a derivative in temperature."""
    xp, p = library.xp, arrays["p"]
    (b0, b1, b2), (a0, a1, a2, a3) = density_polynomials(xp, arrays["sa"], arrays["ct"], False)
    (b0_t, b1_t, b2_t), (a0_t, a1_t, a2_t, a3_t) = density_polynomials(xp, arrays["sa"], arrays["ct"], True)
    b1, b1_t = b1 / 2, b1_t / 2
    q1 = a3 / b2
    q1_t = (a3_t - q1 * b2_t) / b2
    q0 = (a2 - 2 * b1 * q1) / b2
    q0_t = (a2_t - 2 * b1_t * q1 - 2 * b1 * q1_t - q0 * b2_t) / b2
    m = (a1 - 2 * b1 * q0 - b0 * q1) / b2
    m_t = (a1_t - 2 * b1_t * q0 - 2 * b1 * q0_t - b0_t * q1 - b0 * q1_t - m * b2_t) / b2
    s = xp.sqrt(b1**2 - b0 * b2)
    s_t = (2 * b1 * b1_t - b0_t * b2 - b0 * b2_t) / (2 * s)
    n = (a0 - b0 * q0 - b1 * m) / s
    n_t = (a0_t - b0_t * q0 - b0 * q0_t - b1_t * m - b1 * m_t - n * s_t) / s
    x = p * (2 * b1 + b2 * p) / b0
    x_t = (p * (2 * b1_t + b2_t * p) - x * b0_t) / b0
    g = b0 + (b1 - s) * p
    y = 2 * s * p / g
    y_t = (2 * s_t * p - y * (b0_t + (b1_t - s_t) * p)) / g
    logarithms = m_t * xp.log(1 + x) + m * x_t / (1 + x) + n_t * xp.log(1 + y) + n * y_t / (1 + y)
    return {"dHdT": 1e4 * (q0_t * p + q1_t * p**2 / 2 + logarithms / 2)}


def isoneutral(library: Library, arrays: Arrays) -> Arrays:
    xp, f = library.xp, on_grid(arrays)
    temp, salt, k_iso = f["temp"], f["salt"], f["K_iso"]
    level = np.arange(temp.shape[2])
    masks, gaps = (f["maskU"], f["maskV"], f["maskW"]), (f["dxu"] * f["cost"], f["dyu"], f["dzw"])
    rho_t = -f["maskT"] * 1024 * (1e-5 * (temp - 9.85) + 1.67e-4 * (1 + 1.1e-8 * 9.81 * 1024 * abs(f["zt"])))
    expansion = [rho_t, f["maskT"] * 1024 * 0.78e-3]
    gradients = [[masks[n] * (neighbour(xp, c, n, 1) - c) / gaps[n] for c in (temp, salt)] for n in range(3)]

    def pick(arrays: Sequence[Array], window: Window, axis: int, sideways: int, upwards: int) -> list[Array]:
        parts = [cut(array, window, axis, sideways) for array in arrays]
        return [neighbour(xp, part, 2, upwards) for part in parts] if upwards else parts

    def triad(c: Sequence[Array], side: Sequence[Array], top: Sequence[Array]) -> tuple[Array, Array]:
        slope = -(c[0] * side[0] + c[1] * side[1]) / (xp.minimum(0, c[0] * top[0] + c[1] * top[1]) - 1e-20)
        return slope, (1 + xp.tanh((1e-3 - abs(slope)) / 1e-3)) / 2

    out, sides = {}, list(itertools.product((0, 1), repeat=2))
    k_column = k_iso + neighbour(xp, k_iso, 2, -1)
    for axis, (window, face, name) in enumerate(zip(FACES, ("ez", "nz"), ("K_11", "K_22"), strict=True)):
        k_face, total = (cut(k_column, window) + cut(k_column, window, axis, 1)) / 4, 0
        for a, b in sides:
            cell, top = pick(expansion, window, axis, a, 0), pick(gradients[2], window, axis, a, b - 1)
            slope, taper = triad(cell, pick(gradients[axis], window, axis, 0, 0), top)
            mask = cut(masks[axis], window) * (level + b > 0)
            out[f"Ai_{face}_{a}{b}"] = embed(xp, taper * slope * mask, window)
            total += pick([f["dzw"]], window, axis, 0, b - 1)[0] * mask * xp.maximum(50, k_face * taper)
        out[name] = embed(xp, total / (4 * f["dzt"]), window)

    mask, total = cut(f["maskW"], INTERIOR) * (level < level[-1]), 0
    for axis, (face, width) in enumerate([(f["dxu"], f["dxt"]), (f["cosu"] * f["dyu"], f["dyt"] * f["cost"])]):
        for a, b in sides:
            cell, side = pick(expansion, INTERIOR, axis, 0, b), pick(gradients[axis], INTERIOR, axis, a - 1, b)
            slope, taper = triad(cell, side, pick(gradients[2], INTERIOR, axis, 0, 0))
            out[f"Ai_b{'xy'[axis]}_{a}{b}"] = embed(xp, taper * slope * mask, INTERIOR)
            total += cut(face, INTERIOR, axis, a - 1) / (4 * cut(width, INTERIOR)) * taper * slope * slope
    return out | {"K_33": embed(xp, cut(k_iso, INTERIOR) * mask * total, INTERIOR)}


def thomas(library: Library, *bands: Array) -> Array:
    """Solves along z, given the lower, main and upper diagonals and the right-hand side."""

    def eliminate(last: Sequence[Array], row: Sequence[Array]) -> tuple[Any, Any]:
        lower, diagonal, upper, right = row
        inverse = 1 / (diagonal - lower * last[0])
        reduced = (upper * inverse, (right - lower * last[1]) * inverse)
        return reduced, reduced

    def substitute(above: Array, row: Sequence[Array]) -> tuple[Any, Any]:
        value = row[1] - row[0] * above
        return value, (value,)

    zero = library.xp.zeros(bands[1].shape[:2])
    _, reduced = library.scan(eliminate, (zero, zero), [library.xp.moveaxis(band, 2, 0) for band in bands])
    _, (solution,) = library.scan(substitute, zero, reduced, reverse=True)
    return library.xp.moveaxis(solution, 0, 2)


def mix_columns(library: Library, f: Arrays, h: Array) -> Array:
    """The implicit step, in the interior. Dry cells keep their values."""
    xp, level = library.xp, np.arange(h.size)
    e, deepest, surface = f["tke_tau"], f["kbot"] - 1, level == level[-1]
    wet = (deepest >= 0) & (level >= deepest)
    exchange = ~surface * (f["kappaM"] + neighbour(xp, f["kappaM"], 2, 1)) / (2 * neighbour(xp, f["dzt"], 2, 1))
    lower = xp.where(wet & (level > deepest), -neighbour(xp, exchange, 2, -1) / h, 0)
    upper = xp.where(wet, -exchange / h, 0)
    diagonal = xp.where(wet, 1 - lower - upper + 0.7 * xp.sqrt(xp.maximum(0, e)) / f["mxl"], 1)
    right = xp.where(wet, e + f["forc"] + surface * f["forc_tke_surface"] / h, f["tke_taup1"])
    return thomas(library, lower, diagonal, upper, right)


def superbee(xp: Any, velocity: Array, speed: Array, length: Array, total: Array, jumps: Sequence[Array]) -> Array:
    behind, jump, ahead = jumps
    r = xp.where(velocity > 0, behind, ahead) / xp.where(abs(jump) >= 1e-20, jump, 1e-20)
    psi = xp.maximum(0, xp.maximum(xp.minimum(1, 2 * r), xp.minimum(2, r)))
    return speed * total / 2 - abs(speed) * (1 - psi + psi * abs(speed / length)) * jump / 2


def lateral_transport(xp: Any, f: Arrays, axis: int) -> list[Array]:
    """The divergences along x or y of the diffusive and the advective flux, in the interior."""
    face = functools.partial(cut, window=FACES[axis], axis=axis)
    e, wet, velocity = f["tke_tau"], f["maskW"], face(f["uv"[axis]])
    width, gap = f["cost"] * f[("dxt", "dyt")[axis]], f["dyu"] if axis else f["cost"] * f["dxu"]
    scale = face(f["cosu"]) if axis else 1
    diffusive = 2000 * face(f[("maskU", "maskV")[axis]]) * scale * (face(e, shift=1) - face(e)) / face(gap)
    jumps = [(face(e, shift=n) - face(e, shift=n - 1)) * face(wet, shift=n) * face(wet, shift=n - 1) for n in range(3)]
    advective = superbee(xp, velocity, scale * velocity, face(width), face(e) + face(e, shift=1), jumps)
    return [xp.diff(flux, axis=axis) / cut(width, INTERIOR) for flux in (diffusive, advective)]


def tke(library: Library, arrays: Arrays) -> Arrays:
    """One step, with dt = 1."""
    xp, f = library.xp, on_grid(arrays)
    inner = {name: cut(array, INTERIOR) for name, array in f.items()}
    e, wet, w = inner["tke_tau"], inner["maskW"], inner["w"][..., :-1]
    surface = np.arange(e.shape[2]) == e.shape[2] - 1
    h = xp.where(surface, f["dzw"] / 2, f["dzw"])
    mixed = mix_columns(library, inner, h)
    clipped = surface * xp.maximum(0, -mixed)

    diffusion, advection = (wet * (x + y) for x, y in zip(*(lateral_transport(xp, f, n) for n in (0, 1)), strict=True))
    ends = ((0, 0), (0, 0), (1, 1))
    jump = xp.pad(xp.diff(e) * wet[..., 1:] * wet[..., :-1], ends)
    jumps = (jump[..., :-2], jump[..., 1:-1], jump[..., 2:])
    rising = xp.pad(superbee(xp, w, w, f["dzw"][..., :-1], e[..., 1:] + e[..., :-1], jumps), ends)

    interior = embed(np, np.ones((*e.shape[:2], 1), bool), INTERIOR)
    tendency = xp.where(interior, embed(xp, -advection - xp.diff(rising) / h, INTERIOR), f["dtke_tau"])
    energy = xp.where(interior, embed(xp, mixed + clipped + diffusion, INTERIOR), f["tke_taup1"])
    return {
        "tke_taup1": energy + 1.6 * tendency - 0.6 * f["dtke_taum1"],
        "dtke_tau": tendency,
        "tke_surf_corr": embed(xp, (clipped * h)[..., -1:], INTERIOR)[..., 0],
    }
