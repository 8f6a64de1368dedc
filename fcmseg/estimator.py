"""`FuzzyCMeans`, the scikit-learn estimator for tables."""

from __future__ import annotations

import itertools
import math
import warnings
from collections import defaultdict
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.metrics import pairwise_distances
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from fcmseg.cluster.fitting import FitSettings, doubts, safe_fuzzifier
from fcmseg.cluster.loop import MAX_ITER, TOL
from fcmseg.cluster.rule import Rule
from fcmseg.core.dataset import SCALE_SAMPLE_SIZE, Dataset, InMemory
from fcmseg.core.images import FeatureImage, MaskedImage
from fcmseg.errors import FitWarning, InputError, check_choice, check_number
from fcmseg.features.scaler import Features, FeatureScaler
from fcmseg.methods import KPrototypes, Method, make_method
from fcmseg.pipeline.classes import center_values
from fcmseg.pipeline.training import TrainingData
from fcmseg.runtime.threads import using_threads

TABLE_METHODS = (
    "fcm", "kmeans", "kmedians", "kmedoids", "gmm", "pcm", "pfcm", "noise", "kernel", "gk", "it2",
)  # fmt: skip


class FuzzyCMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Fuzzy c-means and its variants, for (n_samples, n_features).

    Parameters
    ----------
    n_clusters : int
        1 to 255. Under "noise", the last cluster holds the outliers.
    m : float or None
        The fuzzifier. None is 2, or less where the centers would collapse at 2; see `m_`.
    method : str or Method
        One of `TABLE_METHODS`, or one of those classes with its own parameters.
    distance : "euclidean", "manhattan", "cosine", "correlation" or None
        For "fcm", "kmeans" and "kmedoids". None keeps the method's own.
    categorical_features : list of int, of str or of bool, or None
        The columns that hold categories, by position, name or mask. Their values may be text.
        This gives fuzzy k-prototypes, or k-modes if it lists all columns. m is then 1.25 by
        default, and `method="kmeans"` gives the hard form.
    categorical_weight : float or None
        What a mismatch of categories costs, in squared units of the numeric columns. None is their
        mean variance.
    init : str, array or callable
        "k-means++", "forgy", "random", "evolution", an optimizer, or starting centers.
    n_init : int
        The number of starts. The lowest objective wins.
    max_iter : int
        The most iterations.
    tol : float
        The fit ends when the change still to come is under `tol` of the gaps between centers.
    random_state : int, RandomState or None
        Seeds the start.
    n_threads : int or None
        All cores by default. The result does not depend on it.

    Attributes
    ----------
    cluster_centers_ : (n_clusters, n_features)
        By rising first feature, or in the order of an array `init`. Categorical columns hold modes.
    labels_ : (n_samples,), from 0
    m_ : float
        The fuzzifier that was used.
    n_iter_ : int
    converged_ : bool
    objective_ : float
        At the last iteration; a k-means fit's inertia.

    Examples
    --------
    >>> FuzzyCMeans(2).fit([[0.0], [1.0], [9.0], [10.0]]).predict([[2.0], [8.0]])
    array([0, 1])
    """

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        m: float | None = None,
        method: str | Method = "fcm",
        distance: str | None = None,
        categorical_features: Any = None,
        categorical_weight: float | None = None,
        init: Any = "k-means++",
        n_init: int = 1,
        max_iter: int = MAX_ITER,
        tol: float = TOL,
        random_state: Any = 0,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.method = method
        self.distance = distance
        self.categorical_features = categorical_features
        self.categorical_weight = categorical_weight
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centers. A sample of weight 2 counts as two samples."""
        check_number("n_clusters", self.n_clusters, at_least=1, at_most=255, whole=True)
        table, unit_weight = self._table(X, sample_weight, reset=True)
        method = self._chosen_method()
        if table.n_inside < self.n_clusters:
            raise InputError(f"n_samples={table.n_inside} is under n_clusters={self.n_clusters}")
        scaler = FeatureScaler(Features("raw"), self.n_features_in_)
        scaler = scaler.scaled_to(scaler.unscaled(table, table.sample(SCALE_SAMPLE_SIZE)))
        scaler = method.adjust_scaler(scaler)
        with using_threads(self.n_threads):
            features = _features(table, method, scaler)
            data = TrainingData(Dataset.of(features, table.name), scaler, self.n_clusters)
            method = replace(method, m=method.m or _quick(safe_fuzzifier(data.coreset)))
            fit = method.fit(data, self._settings(scaler))
            values = center_values(data, method, fit)
            rule = method.rule(fit.state)
            order, inliers = np.arange(len(values)), slice(len(values) - rule.n_outlier_classes)
            if isinstance(self.init, str) or callable(self.init):
                order[inliers] = np.lexsort(values[inliers].T[::-1])
            self._method, self._scaler, self._fit = method, scaler, fit.reordered(order)
            self.labels_ = self._labels(features)
            self._mass = self._rule.weights(data.coreset, self._fit.centers)
        self._mass = self._mass.sum(axis=1, keepdims=True) * unit_weight
        self.cluster_centers_ = self._coder.decode(values[order]) if self._coder else values[order]
        self.m_ = float(method.m or 2)
        self.n_iter_, self.converged_ = fit.n_iter, fit.converged
        self.objective_ = fit.objective[-1] * unit_weight * rule.cost_unit(scaler.scale[0])
        for doubt in doubts(rule, self._fit, data.coreset):
            warnings.warn(doubt, FitWarning, stacklevel=2)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the first batch. Each later one moves a center by its share of the weight seen.

        The first batch should hold every cluster. It also fixes m and a variant's scales.
        """
        if not hasattr(self, "cluster_centers_"):
            return self.fit(X, y, sample_weight)
        if self._coder:
            raise InputError("partial_fit cannot follow categories; use fit")
        table, unit_weight = self._table(X, sample_weight)
        rule, centers = self._rule, self._fit.centers
        with using_threads(self.n_threads):
            features, p = self._encode(table), centers.shape[1]
            sums = rule.sums(features.samples(), centers)[:, : p + 1] * unit_weight
            sums += np.hstack([self._mass * centers, self._mass])
            self._fit = replace(self._fit, centers=rule.update(sums, centers))
            self.labels_ = self._labels(features)
        if rule.keeps_units:
            self.cluster_centers_ = self._scaler.to_values(self._fit.centers)
        else:
            a = rule.weights(features.samples(), centers) * unit_weight
            total = self._mass * self.cluster_centers_ + a @ table.data[0, :, 0]
            self.cluster_centers_ = Rule().update(np.hstack([total, sums[:, p:]]), centers)
        self._mass, self.n_iter_ = sums[:, p:], self.n_iter_ + 1
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return each sample's cluster, from 0."""
        return self._predicted(X)["labels"].astype(np.intp) - 1

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the memberships, (n_samples, n_clusters). Each row sums to 1."""
        return self._predicted(X)["memberships"].astype(np.float64)

    def predict_maps(self, X: Any) -> dict[str, np.ndarray]:
        """Return a variant's "typicalities", or "lower" and "upper", as `predict_proba` does."""
        maps = self._predicted(X)
        del maps["labels"], maps["memberships"]
        return {name: table.astype(np.float64) for name, table in maps.items()}

    def transform(self, X: Any) -> np.ndarray:
        """Return the distance to each center, (n_samples, n_clusters)."""
        check_is_fitted(self)
        table = self._table(X)[0]
        if self._coder:
            rule, samples = self._rule, self._encode(table).samples()
            costs = [rule.costs(samples, center) for center in self._fit.centers]
            return np.sqrt(np.column_stack(costs)) * self._scaler.scale[0]
        rows, metric = table.data[0, :, 0], getattr(self._method, "distance", "euclidean")
        if self._rule.keeps_units:  # centered, since scikit-learn expands the square
            offset = self._scaler.offset
            return pairwise_distances(rows - offset, self.cluster_centers_ - offset, metric=metric)
        return pairwise_distances(rows, self._fit.centers, metric=metric)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the objective on X."""
        check_is_fitted(self)
        table, unit_weight = self._table(X, sample_weight)
        with using_threads(self.n_threads):
            objective = self._rule.objective(self._encode(table).samples(), self._fit.centers)
        return -objective * unit_weight * self._rule.cost_unit(self._scaler.scale[0])

    @property
    def _rule(self) -> Rule:
        return self._method.rule(self._fit.state)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _chosen_method(self) -> Method:
        given = self.method
        name, own = (given.name, given.parameters()) if isinstance(given, Method) else (given, {})
        check_choice("method", name, TABLE_METHODS)
        own |= {
            key: getattr(self, key) for key in ("m", "distance") if getattr(self, key) is not None
        }
        method = make_method(name, **own)
        if self._coder:
            if name not in ("fcm", "kmeans") or getattr(method, "distance", None) != "euclidean":
                raise InputError("categorical_features needs Euclidean 'fcm' or 'kmeans'")
            method = KPrototypes(
                categorical=self._coder.columns,
                weight=self.categorical_weight,
                m=method.m or KPrototypes.m,
            )
        return method

    def _settings(self, scaler: FeatureScaler) -> FitSettings:
        init = self.init
        if not isinstance(init, str) and not callable(init):
            init = self._coder.encode(np.array(init, object)) if self._coder else init
            init = check_array(init, dtype=np.float64, input_name="init")
            if init.shape[1] != scaler.n_channels:
                raise InputError(f"init has {init.shape[1]} features, and X {scaler.n_channels}")
            init = scaler.from_values(init)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        return FitSettings(
            self.n_clusters, init, self.n_init, self.max_iter, self.tol, random_state=seed
        )

    def _rows(self, X: Any, reset: bool) -> np.ndarray:
        """Return the checked table, with numbers in place of any categories."""
        if self.categorical_features is None:
            self._coder: _CategoryCoder | None = None
            return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32])
        X = np.array(X, object) if isinstance(X, list | tuple) else X  # Numbers stay numbers.
        rows = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
        if reset:
            names = getattr(self, "feature_names_in_", ())
            columns = _positions(self.categorical_features, self.n_features_in_, list(names))
            self._coder = _CategoryCoder(columns, rows.dtype.kind in "biuf") if columns else None
        return self._coder.encode(rows) if self._coder else check_array(rows, dtype=np.float64)

    def _table(
        self, X: Any, sample_weight: Any = None, reset: bool = False
    ) -> tuple[MaskedImage, float]:
        """Return the table as an image one pixel wide, and what its weights were divided by."""
        rows = self._rows(X, reset)
        table = MaskedImage(rows[None, :, None], name="X")
        if sample_weight is None:
            return table, 1.0
        w = check_array(
            sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
        )
        if w.shape != (len(rows),):
            raise InputError(f"sample_weight has shape {w.shape}, but X has {len(rows)} samples")
        if w.min() < 0 or not w.any():
            raise InputError("sample_weight must be 0 or more, and not all weights zero")
        return replace(table, weights=(w / w.max()).astype(np.float32)[None, :, None]), w.max()

    def _encode(self, table: MaskedImage) -> FeatureImage:
        return _features(table, self._method, self._scaler)

    def _labels(self, features: FeatureImage) -> np.ndarray:
        return self._method.assign(features, self._fit).labels.ravel().astype(np.intp) - 1

    def _predicted(self, X: Any) -> dict[str, np.ndarray]:
        check_is_fitted(self)
        rows = self._table(X)[0].data
        # Whole vectors: a loop's leftover rows round differently, so a row's place would show.
        table = MaskedImage(
            np.pad(rows, ((0, 0), (0, -rows.shape[1] % 64), (0, 0), (0, 0)), "edge")
        )
        with using_threads(self.n_threads):
            maps = self._method.assign(self._encode(table), self._fit)
        arrays = {"labels": maps.labels, "memberships": maps.memberships} | maps.extra
        return {name: array[..., 0, : rows.shape[1], 0].T for name, array in arrays.items()}


class _CategoryCoder:
    """Numbers the categories in some columns, in the sorted order of the first table that it sees.

    A missing value is a category too. One that the fit has not seen matches no center.
    scikit-learn's `OrdinalEncoder` would take three times as long as the whole fit.
    """

    def __init__(self, columns: tuple[int, ...], is_numeric: bool) -> None:
        self.columns, self.is_numeric = columns, is_numeric
        self.codes: dict[int, dict[Any, int]] = {}

    def encode(self, rows: np.ndarray) -> np.ndarray:
        coded = np.empty(rows.shape, order="F")
        for column in range(rows.shape[1]):
            values = rows[:, column]
            if column in self.columns:
                coded[:, column] = self._encode_column(column, values.tolist())
            else:
                coded[:, column] = check_array(values, ensure_2d=False, dtype=np.float64)
        return coded

    def _encode_column(self, column: int, values: list[Any]) -> np.ndarray:
        seen: dict[Any, int] = defaultdict(itertools.count().__next__)
        by_first_sight = np.fromiter(map(seen.__getitem__, values), np.intp, len(values))
        found = [None if _is_missing(value) else value for value in seen]
        if column not in self.codes:
            ordered = sorted(set(found), key=lambda v: (v is None, isinstance(v, str), v))
            self.codes[column] = {category: code for code, category in enumerate(ordered)}
        return np.array([self.codes[column].get(value, -1) for value in found])[by_first_sight]

    def decode(self, centers: np.ndarray) -> np.ndarray:
        decoded = centers.astype(object)
        for column, codes in self.codes.items():
            categories = list(codes)
            decoded[:, column] = [categories[round(code)] for code in centers[:, column]]
        return decoded.astype(np.float64) if self.is_numeric else decoded


def _is_missing(value: Any) -> bool:
    """Recognize the markers of Python, NumPy and pandas, some of which equal nothing."""
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")


def _positions(columns: Any, n_columns: int, names: list[str]) -> tuple[int, ...]:
    """Turn a list of positions, of names or of booleans into sorted positions."""
    given = np.ravel(columns).tolist()
    try:
        index = [names.index(column) if isinstance(column, str) else column for column in given]
        return tuple(np.unique(np.arange(n_columns)[index]).tolist())
    except (ValueError, IndexError) as error:
        raise InputError(
            f"categorical_features={columns!r} does not name columns of X, "
            f"which has {names or n_columns}"
        ) from error


def _features(table: MaskedImage, method: Method, scaler: FeatureScaler) -> FeatureImage:
    return InMemory(scaler.encode(table)).run(method.steps, "denoise").part


def _quick(m: float) -> float:
    """Return the next fuzzifier down of the form 1 + 2^-j, for which the sweep needs no powers."""
    return 1 + 2.0 ** math.floor(math.log2(m - 1))
