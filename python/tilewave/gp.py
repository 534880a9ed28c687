"""Gaussian processes with the Matern covariance: likelihood, fitting and kriging."""

import ctypes
import dataclasses
import warnings
from collections.abc import Collection
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._c import lib
from ._calls import Array, Handle, Notes, Watcher, address, call, choice, members, packed, whole
from ._errors import InputError, TilewaveWarning
from ._sealed import Sealed

Distance = Literal["euclidean", "great-circle", "chord"]
Parameter = Literal["variance", "range", "smoothness", "nugget"]

_DISTANCES = ("euclidean", "great-circle", "chord")
_PARAMETERS = ("variance", "range", "smoothness", "nugget")


class Estimate(float):
    """A mean that was estimated, and so is not known: a model that has one is treated as if it had none."""


@dataclasses.dataclass(frozen=True)
class Model:
    """The mean is estimated unless it is given, which makes the predictions those of ordinary kriging.

    On the sphere, sites are latitude and longitude in degrees, and `range` is in km.
    """

    variance: float
    range: float
    smoothness: float = 0.5
    nugget: float = 0
    mean: float | None = None
    distance: Distance = "euclidean"


def _struct(model: Model) -> Any:
    is_known = model.mean is not None and not isinstance(model.mean, Estimate)
    distance = choice("distance", model.distance, _DISTANCES)
    changes = {"distance": distance, "mean": model.mean if is_known else 0, "mean_is_known": is_known}
    return lib.tw_gp_model(**vars(model) | changes)


def _model(struct: Any, estimated_mean: float) -> Model:
    found = members(struct)
    found["distance"] = _DISTANCES[struct.distance]
    if not found.pop("mean_is_known"):
        found["mean"] = Estimate(estimated_mean)
    return Model(**found)


class _Sites:
    """A tw_gp_sites, with the arrays that it points to."""

    def __init__(self, sites: ArrayLike, values: ArrayLike | None = None) -> None:
        self.sites = packed("sites", sites, np.float64)
        self.values = None if values is None else packed("values", values, np.float64)
        if self.sites.shape[1:] not in [(2,), (3,)]:
            raise InputError(f"sites must be [count, 2] or [count, 3], not of shape {self.sites.shape}")
        if self.values is not None and self.values.shape != self.sites.shape[:1]:
            raise InputError(f"there are {len(self.sites)} sites, but the values have the shape {self.values.shape}")
        struct = lib.tw_gp_sites(*self.sites.shape, address(self.sites), address(self.values))
        self._as_parameter_ = ctypes.pointer(struct)


def _options(tolerance: float | None, tile: int | None, threads: int | None, notes: Notes, watcher: Watcher) -> Any:
    if tolerance == 0:  # to the library, that means the default
        raise InputError("the tolerance must be above 0")
    return lib.tw_gp_options(
        tolerance or 0, whole("tile", tile), whole("threads", threads), notes.struct, watcher.struct
    )


class Process(Sealed):
    """A model conditioned on values at sites [count, 2 or 3]. `loglik` is their log-likelihood.

    `model.mean` is the mean as given or as estimated, and `mean_variance` is the variance of an estimate.
    """

    _set_once = ("model", "loglik", "mean_variance")

    def __init__(
        self,
        sites: ArrayLike,
        values: ArrayLike,
        model: Model,
        *,
        tolerance: float | None = None,
        tile: int | None = None,
        threads: int | None = None,
    ) -> None:
        with Notes() as notes:
            watcher = Watcher()
            self._handle = Handle(lib.tw_gp_destroy, notes, watcher)
            options = _options(tolerance, tile, threads, notes, watcher)
            watcher.run(call, lib.tw_gp_create, _Sites(sites, values), _struct(model), options, self._handle.out)
        likelihood = lib.tw_gp_about(self._handle)[0]
        self.model = _model(_struct(model), likelihood.mean)
        self.loglik: float = likelihood.loglik
        self.mean_variance: float = likelihood.mean_variance

    def _predict(self, points: ArrayLike, rows: int) -> Array:
        sites, watcher = _Sites(points), Watcher()
        found = np.empty((rows, len(sites.sites)))
        variances = address(found[1]) if rows > 1 else None
        watcher.run(call, lib.tw_gp_predict, self._handle, sites, address(found), variances, watcher.struct)
        return found

    def mean(self, points: ArrayLike) -> Array:
        """The first half of `predict`, for much less work."""
        return self._predict(points, 1).ravel()

    def predict(self, points: ArrayLike) -> tuple[Array, Array]:
        """The field's mean and variance at each point. Add the nugget for the variance of a new measurement."""
        means, variances = self._predict(points, 2)
        return means, variances


def guess(sites: ArrayLike, values: ArrayLike, distance: Distance = "euclidean") -> Model:
    """A rough model to start from."""
    model, data = lib.tw_gp_model(), _Sites(sites, values)
    call(lib.tw_gp_guess, data, choice("distance", distance, _DISTANCES), model)
    return _model(model, lib.tw_gp_sample_mean(data))


def fit(
    sites: ArrayLike,
    values: ArrayLike,
    start: Model | None = None,
    *,
    fixed: Collection[Parameter] = (),
    most_evaluations: int | None = None,
    tolerance: float | None = None,
    tile: int | None = None,
    threads: int | None = None,
) -> Model:
    """Climbs to a maximum of the likelihood. A mean that is given stays as it is, and so does a nugget of 0."""
    bits = sum({1 << choice("fixed", name, _PARAMETERS) for name in fixed})
    search = lib.tw_gp_search(bits, whole("most_evaluations", most_evaluations))
    estimate, watcher, first = lib.tw_gp_estimate(), Watcher(), _struct(start or guess(sites, values))
    with Notes() as notes:
        options = _options(tolerance, tile, threads, notes, watcher)
        watcher.run(call, lib.tw_gp_fit, _Sites(sites, values), first, search, options, estimate)
    if not estimate.converged:
        warnings.warn(f"the fit has not converged after {estimate.evaluations} evaluations", TilewaveWarning, 2)
    return _model(estimate.model, estimate.likelihood.mean)
