"""The Gaussian mixture, fitted by expectation-maximization (Dempster et al. 1977)."""

import warnings
from dataclasses import dataclass

import numpy as np

from fcmseg.cluster.fitting import FitSettings
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.quality import nearest
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.cluster.variants import MixtureRule
from fcmseg.core.dataset import CORESET_SIZE
from fcmseg.errors import choice, number
from fcmseg.methods.fcm import KMeans
from fcmseg.pipeline.method import Method, State, register
from fcmseg.pipeline.training import TrainingData


@register
@dataclass(frozen=True, kw_only=True)
class GMM(Method):
    """A Gaussian mixture that scikit-learn fits from a k-means start.

    Its objective is minus the log-likelihood of the scaled features.

    Parameters
    ----------
    covariance : "full", "tied" or "auto"
        One for each class, or one for all. "auto" is "full", unless a class then shrinks onto a
        single value, such as a clipped one.
    """

    name = "gmm"

    m: float = number(1.0, at_least=1, at_most=1)
    covariance: str = choice("auto", ("auto", "full", "tied"))

    def rule(self, state: State) -> Rule:
        return MixtureRule(1.0, covariances=state["covariances"], priors=state["priors"])

    def fit(self, data: TrainingData, settings: FitSettings) -> Fit:
        centers = KMeans().fit(data, settings).centers
        fit = self._mixture(data.coreset, centers, settings, tied=self.covariance == "tied")
        sizes = np.trace(fit.state["covariances"], axis1=1, axis2=2)
        if self.covariance == "auto" and sizes.min() < 1e-5 * sizes @ fit.state["priors"]:
            return self._mixture(data.coreset, centers, settings, tied=True)
        return fit

    def _mixture(
        self, coreset: Samples, centers: np.ndarray, settings: FitSettings, tied: bool
    ) -> Fit:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        c, p = centers.shape
        covariances, shares = _scatter(coreset, centers)
        pooled = np.tensordot(shares, covariances, 1)
        # From the spread within the classes: the whole variance can be all an outlier's.
        ridge = max(1e-6 * np.trace(pooled) / p, 1e-10)
        start = pooled if tied else covariances
        # A plain inverse of so ill-conditioned a matrix would not be symmetric.
        root = np.linalg.inv(np.linalg.cholesky(start + ridge * np.eye(p)))
        mixture = GaussianMixture(
            c,
            covariance_type="tied" if tied else "full",
            tol=settings.tol / 2,
            reg_covar=ridge,
            max_iter=settings.max_iter,
            init_params="random_from_data",  # the cheapest; the three arrays below replace it
            weights_init=shares,
            means_init=centers,
            precisions_init=root.swapaxes(-1, -2) @ root,
            random_state=0,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the fit reports it
            mixture.fit(_unweighted(coreset))
        covariances[:] = mixture.covariances_
        state = {"covariances": covariances, "priors": mixture.weights_}
        objective = tuple(-float(bound * coreset.w.sum()) for bound in mixture.lower_bounds_)
        return Fit(mixture.means_, objective, bool(mixture.converged_), state)


def _scatter(samples: Samples, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's covariance and share, with every sample in its nearest class.

    The kernels' float32 sums would not be positive definite for hundreds of similar bands.
    """
    weights = (nearest(samples.x, centers) == np.arange(len(centers))[:, None]) * samples.w
    sizes, covariances = weights.sum(axis=1), []
    for center, w, size in zip(centers, weights, sizes, strict=True):
        deviations = (samples.x[:, w > 0] - center[:, None]) * np.sqrt(w[w > 0] / (size or 1))
        covariances.append(deviations @ deviations.T)
    return np.array(covariances), sizes / sizes.sum()


def _unweighted(samples: Samples) -> np.ndarray:
    """Rows repeated in proportion to their weights, since `GaussianMixture` takes none."""
    w = samples.w
    count = len(w) if w.min() == w.max() else min(CORESET_SIZE, 64 * len(w))
    repeats = np.diff(np.rint(np.cumsum(w) * (count / w.sum())), prepend=0).astype(int)
    return np.repeat(samples.x.T.astype(np.float64), repeats, axis=0)
