"""A two-dimensional layout of vectors, with the attraction and negative sampling of UMAP and LargeVis.

A sample of landmarks is laid out first. Every other vector then settles among its nearest landmarks, so the time is
linear in the number of vectors. A point is a complex number.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hetnet.analysis.views.vector_space import Vectors, unit
from hetnet.ops.utils.knn import nearest

Points = NDArray[np.complex64]

LANDMARKS = 8000
PCA_DIMENSIONS = 96  # Neighbours are searched for in this many principal components.
NEIGHBOURS = 10  # This many landmarks attract each point.
NEGATIVE_SAMPLES = 12  # This many random landmarks repel each point in each step.
LANDMARK_STEPS, PLACING_STEPS = 400, 25
LANDMARK_REPULSION, PLACING_REPULSION = 4.0, 2.0


class Layout:
    """Lays out non-zero vectors as `points`. The same vectors always give the same points."""

    def __init__(self, vectors: Vectors) -> None:
        random = np.random.default_rng(0)
        chosen, others = np.split(random.permutation(len(vectors)), [LANDMARKS])
        sample = vectors[chosen]
        self.axes = np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, :PCA_DIMENSIONS].copy()
        self.landmarks = unit(sample @ self.axes)
        self.k = int(np.clip(len(chosen) // 4, 1, NEIGHBOURS))
        self.pull = 1 / (2 + np.arange(self.k, dtype=np.float32))
        self.pull /= self.pull.sum()
        self.anchors = self._arrange(random)
        self.points = np.empty(len(vectors), np.complex64)
        self.points[chosen], self.points[others] = self.anchors, self.place(vectors[others])

    def place(self, vectors: Vectors) -> Points:
        """Place further vectors among the landmarks, which stay where they are."""
        random = np.random.default_rng(0)
        queries, landmarks = torch.from_numpy(unit(vectors @ self.axes)), torch.from_numpy(self.landmarks)
        near = self.anchors[nearest(queries, landmarks, self.k)[1].numpy()]
        points = near[:, 0] + 0.1 * _noise(random, len(near))
        for rate in np.linspace(1, 0.1, PLACING_STEPS).tolist():
            attraction = _attraction(near - points[:, None]) @ self.pull
            points += rate * (attraction + PLACING_REPULSION * _repulsion(points, self.anchors, random))
        return points

    def _arrange(self, random: np.random.Generator) -> Points:
        size, landmarks = len(self.landmarks), torch.from_numpy(self.landmarks)
        near = nearest(landmarks, landmarks, self.k, torch.arange(size))[1].numpy()  # No landmark finds itself.
        weight, edges = np.tile(self.pull, size), np.arange(near.size)
        # Each edge pulls both its ends. A hub moves by the mean of its pulls, so it can't overshoot.
        ends = np.concatenate([edges // self.k, near.ravel()])
        signed = csr_array((np.concatenate([weight, -weight]), (ends, np.tile(edges, 2))), shape=(size, near.size))
        signed = csr_array(signed * (1 / np.bincount(ends, np.tile(weight, 2)))[:, None]).astype(np.complex64)
        first = np.pad(self.landmarks - self.landmarks.mean(0), ((0, 0), (0, 1)))
        points: Points = (first[:, 0] + 1j * first[:, 1]).astype(np.complex64)
        points = 3 * points / max(points.std(), 1e-6) + 0.05 * _noise(random, size)
        strength = LANDMARK_REPULSION * min(0.4 + size / 2500, 1)  # few points fly apart more easily
        for done in np.linspace(0, 1, LANDMARK_STEPS).tolist():
            attraction = signed @ _attraction(points[near] - points[:, None]).ravel()
            # Weak repulsion at first lets the parts of a cluster find each other.
            repulsion = strength * min(0.05 + 2 * done, 1) * _repulsion(points, points, random)
            points += (1.5 - 1.45 * done) * (attraction + repulsion)
        return points


def densest(points: Points) -> complex:
    """Estimate the mode of the points. Their mean may lie between clusters."""
    sample = points[:: 1 + len(points) // 300]
    distance = np.abs(sample[:, None] - sample)
    closeness = 1 / (1 + (distance / (0.5 * np.median(distance) + 1e-6)) ** 2) ** 2
    weight = closeness[closeness.sum(1).argmax()]
    return complex(weight @ sample / weight.sum())


def _attraction(offsets: Points) -> Points:
    return offsets * (1 / (1 + offsets.real**2 + offsets.imag**2))


def _repulsion(points: Points, others: Points, random: np.random.Generator) -> Points:
    offsets = points - others[random.integers(len(others), size=(NEGATIVE_SAMPLES, len(points)))]
    squared = offsets.real**2 + offsets.imag**2
    return (offsets * (1 / ((0.05 + squared) * (1 + squared)))).mean(0)


def _noise(random: np.random.Generator, size: int) -> Points:
    return random.standard_normal(2 * size, np.float32).view(np.complex64)
