"""The fixed parts of every exported JAX module. The exporter copies the sections that a model needs."""

# JAX leaves some of its functions without annotations.
# mypy: disable-error-code="no-untyped-call"

# ==== imports ====
import base64
import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

# Coordinates, params and the clock are doubles at every precision.
jax.config.update("jax_enable_x64", True)

Array = jax.Array
State = dict[str, Array]
Step = Callable[[State], State]

# ==== written by the exporter ====
REAL = PRODUCTS = jnp.float64
RANK = SEED = TILE = 1
PARAMS: dict[str, float] = {}
STATE: dict[str, tuple[tuple[int, ...], Any]] = {}
FIXED: list[str] = []
start: Any = None
prepare: Any = None


# ==== driver ====
def init(params: Mapping[str, Any] | None = None, devices: Any = None) -> State:
    """The initial state: an array for each name in STATE.

    `params` overrides some of PARAMS. `devices` is a list of devices that share the first axis, or a list of such
    lists that share the first two.
    """
    state: State = compiled_init(chosen(params), mesh_of(devices))
    return state


def run(state: Mapping[str, Any], steps: int, params: Mapping[str, Any] | None = None, devices: Any = None) -> State:
    """The state `steps` steps later, from one compiled loop. `jax.grad` reaches both `state` and `params`."""
    if operator.index(steps) < 0:
        raise ValueError("the number of steps cannot be negative")
    if state.keys() != STATE.keys():
        raise ValueError(f"the state must hold {list(STATE)}, not {list(state)}")
    for name, (shape, _) in STATE.items():
        if jnp.shape(state[name]) != shape:
            raise ValueError(f"{name!r} must have shape {shape}, not {jnp.shape(state[name])}")
    after: State = compiled_run(dict(state), chosen(params), operator.index(steps), mesh_of(devices))
    return after


def chosen(params: Mapping[str, Any] | None) -> dict[str, Any]:
    for name, value in (params or {}).items():
        if name not in PARAMS:
            raise ValueError(f"{name!r} is not among the params that can change after the export: {list(PARAMS)}")
        if jnp.shape(value):
            raise ValueError(f"the param {name!r} must be one number")
    return dict(params or {})


def mesh_of(devices: Any) -> jax.sharding.Mesh | None:
    if devices is None:
        return None
    grid = np.array(devices)
    if not 1 <= grid.ndim <= RANK:
        raise ValueError(f"devices must be a list, nested at most {RANK} deep")
    return jax.sharding.Mesh(grid, ("first", "second", "third")[: grid.ndim])


def stored(state: State, mesh: jax.sharding.Mesh | None) -> State:
    """Gives each array its own shape and type, and its place on the devices."""
    state = {name: jnp.asarray(u, STATE[name][1]).reshape(STATE[name][0]) for name, u in state.items()}
    if mesh is None:
        return state
    split = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*mesh.axis_names))
    return {name: jax.lax.with_sharding_constraint(u, split) if u.ndim == RANK else u for name, u in state.items()}


def all_params(given: State) -> State:
    return {name: wide(given.get(name, default)) for name, default in PARAMS.items()}


@functools.partial(jax.jit, static_argnums=1)
def compiled_init(params: State, mesh: jax.sharding.Mesh | None) -> State:
    return stored(start(all_params(params)) | ({"step": wide(0)} if "step" in STATE else {}), mesh)


@functools.partial(jax.jit, static_argnums=(2, 3))
def compiled_run(state: State, params: State, steps: int, mesh: jax.sharding.Mesh | None) -> State:
    state = stored(state, mesh)
    pin, first_step, step = prepare(state, all_params(params))

    def advance(routine: Step, now: State) -> State:
        return stored(routine(now) | ({"step": now["step"] + 1} if "step" in now else {}), mesh)

    now = {name: u for name, u in state.items() if name not in FIXED}
    now |= stored(pin(now), mesh)
    if first_step is not step and steps:
        now = jax.lax.cond(now["step"] == 0, lambda s: advance(first_step, s), lambda s: advance(step, s), now)
        steps -= 1
    # A gradient keeps one state for each step, and computes the stages within it again.
    body = jax.checkpoint(lambda s, _: (advance(step, s), None), prevent_cse=False)
    return state | jax.lax.scan(body, now, length=steps)[0]


def real(u: Any) -> Array:
    return jnp.asarray(u, REAL)


def wide(u: Any) -> Array:
    return jnp.asarray(u, jnp.float64)


def number(condition: Array) -> Array:
    return jnp.where(condition, 1.0, 0.0)


def filled(u: Any, shape: Sequence[int], dtype: Any) -> Array:
    return jnp.broadcast_to(jnp.asarray(u, dtype), shape)


def on_axis(axis: int, line: Array) -> Array:
    return line.reshape([-1 if other == axis else 1 for other in range(RANK)])


def index(axis: int, lo: int, hi: int) -> Array:
    return on_axis(axis, jnp.arange(lo, hi, dtype=jnp.float64))


def between(axis: int, lo: int, hi: int, count: int) -> Array:
    i = on_axis(axis, jnp.arange(count, dtype=jnp.int32))
    return (i >= lo) & (i < hi)


def cut(u: Array, axis: int, lo: int, hi: int) -> Array:
    return jax.lax.slice_in_dim(u, lo, hi, axis=axis)


def put(u: Array, part: Any, values: Array) -> Array:
    """Not u.at[part].set(values): that is a scatter, which XLA gets wrong on an array that is unevenly sharded."""
    corner = [piece.start or 0 for piece in (part if RANK > 1 else [part])]
    return jax.lax.dynamic_update_slice(u, values.astype(u.dtype), corner)


def only(axis: int, below: int, above: int) -> list[tuple[int, int]]:
    return [(below, above) if other == axis else (0, 0) for other in range(RANK)]


def padded(u: Array, *widths: tuple[int, int]) -> Array:
    """Makes room for ghosts. Those that stay unfilled are 1, where roots, logarithms and quotients have a slope."""
    return jnp.pad(u, widths, constant_values=1)


def wrapped(u: Array, axis: int, depth: int) -> Array:
    return jnp.pad(u, only(axis, depth, depth), mode="wrap")


def unless_off_grid(on_grid: Array, state: State) -> State:
    """A compiled loop cannot raise an error, so a point that leaves the grid makes the whole state NaN."""
    return {name: jnp.where(on_grid, u, math.nan) for name, u in state.items()}


def weights_in_integral(shape: Sequence[int], half_ends: Sequence[int]) -> Array:
    """Along the axes in `half_ends`, the outermost points lie on walls."""
    ends = (jnp.where(between(axis, 1, shape[axis] - 1, shape[axis]), 1.0, 0.5) for axis in half_ends)
    return functools.reduce(operator.mul, ends, jnp.ones([1] * RANK))


# ==== rounding ====
def rounded(u: Array) -> Array:
    """Halves go away from zero."""
    return jax.lax.round(jnp.asarray(u), jax.lax.RoundingMethod.AWAY_FROM_ZERO)


# ==== samples ====
def sample(u: Array, place: Sequence[Array], periodic: Sequence[int]) -> Array:
    """Multilinear interpolation at a fractional index."""
    below = [jnp.floor(p) for p in place]
    corners = [low.astype(int) + jnp.arange(2) for low in below]
    corners = [i % u.shape[a] if a in periodic else jnp.clip(i, 0, u.shape[a] - 1) for a, i in enumerate(corners)]
    values = wide(u[jnp.ix_(*corners)])
    for p, low in zip(place, below, strict=True):
        values = (1 - (p - low)) * values[0] + (p - low) * values[1]
    return values


# ==== random ====
def random(stream: int, step: Array, dtype: Any, *indices: Any) -> Array:
    """Uniform in (0, 1), by Philox4x32-10 on the grid index and the step, as in Tilewave's own back ends."""
    low = 0xFFFFFFFF
    a, b, c, d = (jnp.asarray(i).astype(jnp.int64) for i in (*indices, step))
    beyond = (SEED >> 32 & low) * 0x9E3779B1 % 2**32 + (d >> 32) * 0x85EBCA6B + ((a ^ b ^ c) >> 32) * 0xC2B2AE35
    key0, key1 = SEED & low, ((beyond + stream) & low).astype(jnp.uint64)
    a, b, c, d = ((word & low).astype(jnp.uint64) for word in (a, b, c, d))
    for _ in range(10):
        first, second = 0xD2511F53 * a, 0xCD9E8D57 * c
        a, b, c, d = second >> 32 ^ b ^ key0, second & low, first >> 32 ^ d ^ key1, first & low
        key0, key1 = (key0 + 0x9E3779B9) & low, (key1 + 0xBB67AE85) & low
    digits = 52 if dtype == jnp.float64 else 23
    drawn: Array = (((a << 32 | b) >> (64 - digits)).astype(dtype) + 0.5) * 2.0**-digits
    return drawn


# ==== products ====
def band(weights: Sequence[float], rows: int, columns: int, shift: int = 0) -> Array:
    """Row i has weights[k] in column i + k - shift."""
    k = jnp.arange(columns, dtype=jnp.int32) - jnp.arange(rows, dtype=jnp.int32)[:, None] + shift
    return jnp.asarray(sum(jnp.where(k == j, w, 0.0) for j, w in enumerate(weights) if w), PRODUCTS)


def times(matrix: Array, u: Array, axis: int) -> Array:
    """Applies the matrix to every line along an axis, on the matrix unit."""
    precision = jax.lax.Precision.HIGHEST if PRODUCTS == REAL else jax.lax.Precision.DEFAULT
    sums = REAL if PRODUCTS == REAL else jnp.float32
    lines = jnp.tensordot(u.astype(PRODUCTS), matrix, (axis, 1), precision=precision, preferred_element_type=sums)
    return real(jnp.moveaxis(lines, -1, axis))


def restored(result: Array, u: Array, axis: int, weights: Sequence[float]) -> Array:
    """Weights rounded to bf16 no longer sum to 0, which acts as a source. What they lost goes to the centre."""
    if PRODUCTS == REAL:
        return result
    lost = float(sum(weights) - np.array(weights, PRODUCTS).astype(float).sum())
    centre = len(weights) // 2
    return result + lost * cut(u, axis, centre, centre + result.shape[axis]) if lost else result


# ==== matrix ====
def difference(axis: int, count: int, weights: Sequence[float]) -> Callable[[Array], Array]:
    """result[i] = the sum of weights[k] u[i + k], at `count` points along an axis, by one product."""
    matrix = band(weights, count, count + len(weights) - 1)
    return lambda u: restored(times(matrix, u, axis), u, axis, weights)


# ==== tiles ====
def difference_by_tiles(axis: int, count: int, weights: Sequence[float]) -> Callable[[Array], Array]:
    """result[i] = the sum of weights[k] u[i + k], at `count` points along an axis.

    Every tile takes the same square matrix. Its last few rows also reach the first points of the next tile.
    """
    reach = len(weights) - 1
    tiles = -(-count // TILE)
    size = max(TILE if tiles > 1 else count, reach)
    tiles = -(-count // size)
    own, seam = band(weights, size, size), band(weights, reach, reach, reach)

    def apply(u: Array) -> Array:
        before, after = u.shape[:axis], u.shape[axis + 1 :]
        u = jnp.pad(u, only(axis, 0, (tiles + 1) * size - u.shape[axis])).reshape(*before, tiles + 1, size, *after)
        correction = times(seam, cut(cut(u, axis, 1, tiles + 1), axis + 1, 0, reach), axis + 1)
        widths = [(size - reach if other == axis + 1 else 0, 0) for other in range(RANK + 1)]
        result = times(own, cut(u, axis, 0, tiles), axis + 1) + jnp.pad(correction, widths)
        return cut(result.reshape(*before, tiles * size, *after), axis, 0, count)

    return lambda u: restored(apply(u), u, axis, weights)


# ==== lines ====
Bands = Sequence[tuple[tuple[int, ...], Array]]
Solve = Callable[[Array], Array]


class System:
    """Row i holds, for each band, its coefficient in column i + offset. Columns wrap round on the periodic axes.

    The bands at offset 0 add up to the row's sum, and not to its diagonal.
    """

    def __init__(self, shape: Sequence[int], bands: Bands, periodic: Sequence[int], half_ends: Sequence[int]) -> None:
        self.shape, self.periodic, self.half_ends = tuple(shape), periodic, half_ends
        self.rounding = 16 * max((float(jnp.finfo(c.dtype).eps) for _, c in bands), default=0.0)
        self.bands = {(0,) * RANK: jnp.zeros([1] * RANK)}
        self.noise = sum(8 * float(jnp.finfo(c.dtype).eps) * abs(wide(c)) for given, c in bands if not any(given))
        for given, coefficient in bands:
            pairs = list(enumerate(zip(given, shape, strict=True)))
            offset = tuple((k + n // 2) % n - n // 2 if axis in periodic else k for axis, (k, n) in pairs)
            inside = [between(axis, -k, n - k, n) for axis, (k, n) in pairs if k and axis not in periodic]
            kept = jnp.where(functools.reduce(operator.and_, inside, True), wide(coefficient), 0)
            self.bands[offset] = self.bands.get(offset, 0) + kept
        self.frozen = jax.lax.stop_gradient(self.bands)

    def terms(self, u: Array) -> list[Array]:
        """What A u is the sum of: the row's sum times u, and each entry times the difference to that neighbour."""
        axes = range(RANK)
        return [
            c.astype(u.dtype) * (jnp.roll(u, [-k for k in offset], axes) - u if any(offset) else u)
            for offset, c in self.bands.items()
        ]

    def apply(self, u: Array) -> Array:
        return jnp.asarray(sum(self.terms(u)))

    def row_sums(self) -> Array:
        """Rounding in a sum that should vanish would act as a source, so it is removed."""
        sums = self.frozen[(0,) * RANK]
        return jnp.where(abs(sums) < self.noise, 0, sums)

    def along(self, axis: int) -> dict[int, Array]:
        return {offset[axis]: c for offset, c in self.frozen.items() if offset[axis]}

    def without_mean(self, u: Array, axes: Sequence[int]) -> Array:
        weights = jnp.broadcast_to(weights_in_integral(self.shape, self.half_ends).astype(u.dtype), self.shape)
        return u - (weights * u).sum(axes, keepdims=True) / weights.sum(axes, keepdims=True)

    def unless_unsolvable(self, b: Array, x: Array, allowed_shift: Any) -> Array:
        """A compiled loop cannot raise an error, so x becomes NaN at a resonance, or if sources do not balance."""
        sums, right_side, solution = self.row_sums(), *jax.lax.stop_gradient((wide(b), wide(x)))
        limit = 1e10 if self.rounding < 1e-10 else 1e7

        def resonates() -> Array:
            return jnp.asarray(sum(abs(term).mean() for term in self.terms(solution)) > limit * abs(right_side).mean())

        is_indefinite = jnp.any(sums * sum(c for offset, c in self.frozen.items() if any(offset)) > 0)
        fails = jax.lax.cond(is_indefinite, resonates, lambda: jnp.asarray(False))
        if allowed_shift is not None:
            axes = [axis for axis in range(RANK) if self.along(axis)]
            shift = (right_side - self.apply(solution)).mean(axes, keepdims=True)
            fails |= abs(jnp.where((sums == 0).all(axes, keepdims=True), shift, 0)).mean() > allowed_shift
        return x * real(jnp.where(fails, math.nan, 1.0))

    def differentiable(self, solve: Solve) -> Solve:
        """Gradients come from the transposed system, and not through the factors."""

        def transposed(_: Solve, y: Array) -> Array:
            return real(jax.vjp(solve, jnp.zeros_like(y))[1](y)[0])

        return lambda b: real(jax.lax.custom_linear_solve(self.apply, real(b), lambda _, y: solve(y), transposed))


def eliminate(rows: Array) -> Solve:
    """Banded LU without pivoting: for three bands, the Thomas algorithm. `rows` is [row, band, line...]."""
    reach = rows.shape[1] // 2

    def factor(above: list[list[Array]], row: Array) -> tuple[list[list[Array]], Any]:
        entries = list(row)
        for k in range(reach):
            for j in range(reach):
                entries[k + 1 + j] -= entries[k] * above[k][j]
        inverse = jnp.where(abs(entries[reach]) > 1e-13 * abs(row).max(0), 1 / entries[reach], math.nan)
        upper = [entry * inverse for entry in entries[reach + 1 :]]
        return [*above[1:], upper], (entries[:reach], inverse, upper)

    factors = jax.lax.scan(factor, [[jnp.zeros(rows.shape[2:])] * reach] * reach, rows)[1]

    def forward(known: list[Array], row: Any) -> tuple[list[Array], Array]:
        lower, inverse, b = row
        y = (b - sum(map(operator.mul, lower, known))) * inverse
        return [*known[1:], y], y

    def backward(known: list[Array], row: Any) -> tuple[list[Array], Array]:
        upper, y = row
        x = y - sum(map(operator.mul, upper, known))
        return [x, *known[:-1]], x

    def solve(b: Array) -> Array:
        lower, inverse, upper = jax.tree.map(lambda part: part.astype(b.dtype), factors)
        none = [jnp.zeros_like(b[0])] * reach
        y = jax.lax.scan(forward, none, (lower, inverse, b))[1]
        return jax.lax.scan(backward, none, (upper, y), reverse=True)[1]

    return solve


def eliminate_periodic(rows: Array) -> Solve:
    """The entries that wrap round lie in a few columns, and are put back by the Woodbury formula."""
    n, reach = rows.shape[0], rows.shape[1] // 2
    columns = np.arange(n)[:, None] + np.arange(-reach, reach + 1)
    wraps = (columns < 0) | (columns >= n)
    ends = np.unique(columns[wraps] % n)
    lines = (...,) + (None,) * (RANK - 1)
    solve = eliminate(jnp.where(wraps[lines], 0, rows))
    spikes = jax.vmap(solve)(jnp.stack([(rows * (wraps & (columns % n == j))[lines]).sum(1) for j in ends]))
    coupling = jnp.linalg.inv(jnp.eye(len(ends)) + jnp.moveaxis(spikes[:, ends], (0, 1), (-1, -2)))
    spikes = jnp.einsum("ki...,...kj->ji...", spikes, coupling)

    def corrected(b: Array) -> Array:
        y = solve(b)
        return y - (spikes.astype(y.dtype) * y[ends][:, None]).sum(0)

    return corrected


def solve_lines(axis: int, n: int, periodic: bool, off_diagonal: Mapping[int, Array], sums: Array) -> Solve:
    """Each line along an axis is its own system, given by its entries off the diagonal and its rows' sums.

    Where those all vanish the line is singular. Anchoring one point makes it regular, and the constant that is taken
    from the right-hand side is the one that leaves the anchor at 0.
    """
    reach = max(map(abs, off_diagonal), default=1)
    singular = (sums == 0).all(axis, keepdims=True)
    anchor = between(axis, n // 2, n // 2 + 1, n)
    diagonal = (sums - sum(off_diagonal.values())) * jnp.where(singular & anchor, 2, 1)
    diagonal = jnp.where(singular & (n == 1), 1, diagonal)
    bands = [off_diagonal.get(k, 0) if k else diagonal for k in range(-reach, reach + 1)]
    rows = jnp.moveaxis(jnp.stack(jnp.broadcast_arrays(*map(wide, bands))), axis + 1, 0)
    factored = (eliminate_periodic if periodic else eliminate)(rows)

    def regular(b: Array) -> Array:
        return jnp.moveaxis(factored(jnp.moveaxis(b, axis, 0)), 0, axis)

    response = jax.lax.cond(singular.any(), regular, lambda ones: ones, jnp.ones(diagonal.shape))
    response = jnp.where(singular, response / cut(response, axis, n // 2, n // 2 + 1), 0)

    def solve(b: Array) -> Array:
        y = regular(b)
        return y - response.astype(y.dtype) * cut(y, axis, n // 2, n // 2 + 1)

    return solve


def tridiagonal(system: System, axis: int) -> Solve:
    """For points that couple along one axis only."""
    sums = system.row_sums()
    solve = solve_lines(axis, system.shape[axis], axis in system.periodic, system.along(axis), sums)
    singular = (sums == 0).all(axis, keepdims=True)

    def centred(b: Array) -> Array:
        x = solve(b)
        return jnp.where(singular, system.without_mean(x, [axis]), x)

    return system.differentiable(centred)


# ==== direct ====
def modes_of(matrix: Any, singular: Any) -> tuple[Any, Any, Any]:
    """Eigenvalues, eigenvectors and their inverse, on the host. A scaling of its rows makes the matrix symmetric."""
    matrix = np.asarray(matrix)
    above, below = np.diagonal(matrix, 1), np.diagonal(matrix, -1)
    ratios = np.divide(above, below, out=np.ones(len(above)), where=above * below > 0)
    scale = np.sqrt(np.concatenate([[1], np.cumprod(ratios)]))
    balanced = scale[:, None] * matrix / scale
    if abs(balanced - balanced.T).max() <= 1e-12 * abs(balanced).max():
        values, vectors = np.linalg.eigh(balanced)
        inverse = vectors.T
    else:
        values, vectors = (part.real.copy() for part in np.linalg.eig(balanced))
        inverse = np.linalg.pinv(vectors)
    error = abs(vectors * values @ inverse - balanced).max()
    if singular:
        values[abs(values).argmin()] = 0
    if not error <= 1e-8 * abs(balanced).max() or scale.max() > 1e8 * scale.min():
        values[:] = math.nan
    return values, vectors / scale[:, None], inverse * scale


def direct(system: System, line_axis: int) -> Solve:
    """Tensor-product diagonalisation: in the eigenvectors of the other axes, each line is a banded system.

    The result is NaN if the params are such that the axes no longer separate.
    """
    shape, sums = system.shape, system.row_sums()

    def centre_line(u: Array, axis: int | None) -> Array:
        middle = [slice(None) if a == axis else slice(n // 2, n // 2 + 1) for a, n in enumerate(u.shape)]
        return u[tuple(middle)]

    own_sums = [centre_line(sums, axis) - centre_line(sums, None) for axis in range(RANK)]
    slack = 8 * system.rounding * wide(sum(map(abs, system.frozen.values()))).max()
    separates = abs(sums - centre_line(sums, None) - sum(own_sums)).max() <= slack
    line_sums, bases = centre_line(sums, line_axis), {}
    for axis, n in enumerate(shape):
        matrix = jnp.diag(jnp.broadcast_to(own_sums[axis].ravel(), n))
        for k, entries in system.along(axis).items():
            separates &= abs(entries - centre_line(entries, axis)).max() <= slack
            matrix += centre_line(entries, axis).reshape(-1, 1) * (jnp.roll(jnp.eye(n), k, 1) - jnp.eye(n))
        if axis == line_axis:
            continue
        kinds = [jax.ShapeDtypeStruct(size, jnp.float64) for size in ((n,), (n, n), (n, n))]
        singular = (own_sums[axis] == 0).all()
        values, *bases[axis] = jax.pure_callback(modes_of, tuple(kinds), matrix, singular, vmap_method="sequential")
        line_sums = line_sums + on_axis(axis, values)
    entries_on_line = {k: centre_line(entries, line_axis) for k, entries in system.along(line_axis).items()}
    lines = solve_lines(line_axis, shape[line_axis], line_axis in system.periodic, entries_on_line, line_sums)

    def transform(u: Array, which: int) -> Array:
        for axis, basis in bases.items():
            u = jnp.moveaxis(jnp.tensordot(u, real(basis[which]), (axis, 1), precision="highest"), -1, axis)
        return u

    def solve(b: Array) -> Array:
        x = transform(lines(transform(b, 1)), 0)
        return jnp.where((sums == 0).all(), system.without_mean(x, range(RANK)), x) * real(unless_mixed)

    unless_mixed = jnp.where(separates, 1.0, math.nan)
    return system.differentiable(solve)


# ==== files ====
def loaded(text: str, dtype: str, shape: Sequence[int]) -> Array:
    return jnp.asarray(np.frombuffer(base64.b64decode(text), dtype).reshape(shape))
