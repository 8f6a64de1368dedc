"""Deep fuzzy clustering (DEC, Xie 2016, with the reconstruction loss of Guo 2017)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fcmseg.cluster.fitting import FitSettings, fit_centers, safe_fuzzifier
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.core.images import FeatureImage, MaskedImage, exclude
from fcmseg.errors import InputError, import_extra, number
from fcmseg.features.scaler import FeatureScaler
from fcmseg.pipeline.marks import anchored_on_pixels
from fcmseg.pipeline.method import Maps, OneImageMethod, register

_PIXELS = 4096  # that the network learns from
_BATCH = 256
_HIDDEN = 32
_CLUSTERING_WEIGHT = 0.1
_SETTLED = 0.001  # the share of labels that may still change in an epoch


@register
@dataclass(frozen=True, kw_only=True)
class Autoencoder(OneImageMethod):
    """FCM on the codes of a small autoencoder that is trained together with the centers.

    Needs the `deep` extra.

    Parameters
    ----------
    code_size : int
        The number of features that the encoder makes.
    epochs : int
        Passes over a sample of the pixels: this many to reconstruct them, and at most as many
        more to cluster them too.
    """

    name = "autoencoder"

    code_size: int = number(4, at_least=1, whole=True)
    epochs: int = number(30, at_least=1, whole=True)

    def segment(
        self,
        image: MaskedImage,
        scaler: FeatureScaler,
        n_classes: int | None,
        settings: FitSettings,
    ) -> tuple[Fit, Maps]:
        import_extra("torch", "deep", "method 'autoencoder'")
        from threadpoolctl import threadpool_limits

        if isinstance(settings.init, np.ndarray):
            raise InputError(
                "method 'autoencoder' clusters learned codes, so init takes no centers"
            )
        # The network is too small to gain from threads, and their number would change its sums.
        with threadpool_limits(1):
            codes, settings = self._learn(scaler.encode(image), n_classes, settings)
        rule, coreset = self.rule({}), codes.sample(_PIXELS)
        if image.markers is not None:
            settings = anchored_on_pixels(settings, codes, coreset)
        fit = fit_centers(rule, coreset, settings)

        at, u = image.sample(_PIXELS), rule.assign(coreset, fit.centers)[1]
        values = scaler.mean_values(image, at, u**rule.m)
        unmarked = image.markers is None
        order = scaler.label_order(values) if unmarked else np.arange(len(u))
        return replace(fit, centers=values[order]), self.assign(codes, fit.reordered(order))

    def _learn(
        self, features: FeatureImage, count: int | None, settings: FitSettings
    ) -> tuple[FeatureImage, FitSettings]:
        """Every pixel's code, and settings that start from the learned centers."""
        from fcmseg.cluster.count import MOST_CLASSES, count_classes

        sample = features.sample(_PIXELS)
        network = _Network(sample.x.T, self.code_size, np.random.default_rng(settings.random_state))
        network.pretrain(self.epochs)
        codes = Samples(network.encode(sample.x.T).T, sample.weights)
        m = safe_fuzzifier(codes)
        count = count or count_classes(codes, MOST_CLASSES).best
        settings = replace(settings, n_classes=count)
        first = settings
        if features.image.markers is not None:
            first = anchored_on_pixels(settings, network.encode_grid(features), codes)
        centers = network.cluster(fit_centers(Rule(m), codes, first).centers, self.epochs)
        return network.encode_grid(features), replace(settings, init=centers)


def clustering_loss(u: Any, target: Any) -> Any:
    """The mean Kullback-Leibler divergence of memberships (n, c) from their target."""
    return (target.xlogy(target) - target * u.log()).sum(dim=1).mean()


def _memberships(codes: Any, centers: Any) -> Any:
    """FCM's rule for m = 2, with 1 added to the squared distances."""
    closeness = 1 / (1 + (codes[:, None] - centers).square().sum(dim=2))
    return closeness / closeness.sum(dim=1, keepdim=True)


def _sharpened(u: Any) -> Any:
    target = u.square() / u.sum(dim=0)
    return target / target.sum(dim=1, keepdim=True)


class _Network:
    """An encoder and a decoder of one hidden layer each, and the rows that they learn from."""

    def __init__(self, rows: np.ndarray, code_size: int, rng: np.random.Generator) -> None:
        import torch

        self.rng, self.mean = rng, rows.mean(axis=0)
        self.spread = float(np.sqrt(rows.var(axis=0).sum())) or 1.0
        self.x = self._standard(rows)
        width = rows.shape[1]
        shapes = (width, _HIDDEN), (_HIDDEN, code_size), (code_size, _HIDDEN), (_HIDDEN, width)
        # Drawn here, since PyTorch's own layers would use and change its global generator.
        drawn = [rng.normal(0, n_in**-0.5, (n_in + 1, n_out)) for n_in, n_out in shapes]
        self.layers = [torch.tensor(w, dtype=torch.float32, requires_grad=True) for w in drawn]

    def pretrain(self, epochs: int) -> None:
        optimizer = self._optimizer()
        for _ in range(epochs):
            self._epoch(optimizer, lambda codes, batch: 0)

    def cluster(self, starts: np.ndarray, epochs: int) -> np.ndarray:
        """Move codes and centers towards sharper memberships, and return the centers."""
        import torch

        centers = torch.tensor(starts, dtype=torch.float32, requires_grad=True)
        optimizer, labels = self._optimizer(centers), torch.full((len(self.x),), -1)

        def penalty(codes: Any, batch: Any) -> Any:
            return _CLUSTERING_WEIGHT * clustering_loss(_memberships(codes, centers), target[batch])

        for _ in range(epochs):
            u = _memberships(self._half(self.x, 0), centers).detach()
            before, labels, target = labels, u.argmax(dim=1), _sharpened(u)
            if (labels != before).float().mean() < _SETTLED:
                break
            self._epoch(optimizer, penalty)
        return centers.detach().numpy().astype(np.float64)

    def encode(self, rows: np.ndarray) -> np.ndarray:
        blocks = np.array_split(rows, len(rows) // 2**14 + 1)
        return np.vstack([self._half(self._standard(b), 0).detach().numpy() for b in blocks])

    def encode_grid(self, features: FeatureImage) -> FeatureImage:
        codes = self.encode(features.samples().x.T).T.copy().reshape(-1, *features.image.shape)
        return FeatureImage(exclude(codes, features.image.mask), features.image)

    def _standard(self, rows: np.ndarray) -> Any:
        import torch

        return torch.from_numpy(np.ascontiguousarray((rows - self.mean) / self.spread))

    def _half(self, x: Any, first: int) -> Any:
        """The encoder from layer 0, or the decoder from layer 2. A layer's last row is its bias."""
        inner, outer = self.layers[first : first + 2]
        return (x @ inner[:-1] + inner[-1]).relu() @ outer[:-1] + outer[-1]

    def _optimizer(self, *more: Any) -> Any:
        import torch

        return torch.optim.Adam([*self.layers, *more], lr=3e-3)

    def _epoch(self, optimizer: Any, penalty: Any) -> None:
        for batch in np.array_split(self.rng.permutation(len(self.x)), len(self.x) // _BATCH + 1):
            codes = self._half(self.x[batch], 0)
            error = (self._half(codes, 2) - self.x[batch]).square().sum(dim=1).mean()
            optimizer.zero_grad()
            (error + penalty(codes, batch)).backward()
            optimizer.step()
