"""A small network with a softmax over bins, for those who bring a table and no logits."""

from typing import NamedTuple

import numpy as np

from trueband.binned.bins import create_class_labels, prepare_bins_and_centers
from trueband.tasks.binned.npz import Outputs

_BATCH_ROWS, _LEARNING_RATE = 128, 3e-3


class Examples(NamedTuple):
    inputs: np.ndarray  # NaN where one is missing.
    labels: np.ndarray


def split_rows(rows: int, seed: int) -> list[np.ndarray]:
    """Two random halves."""
    return np.array_split(np.random.default_rng(seed).permutation(rows), 2)


def train(examples: Examples, seed: int, bins: int, hidden: list[int], epochs: int) -> tuple[np.ndarray, ...]:
    """Train on a random half of the rows, and give the fields of `Outputs` on the other half."""
    from sklearn.impute import SimpleImputer
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    inputs, labels = examples.inputs.astype(float), examples.labels
    training, held_out = split_rows(len(labels), seed)
    edges, centers = prepare_bins_and_centers(labels[training].min(), labels[training].max(), bins)
    scaling = make_pipeline(SimpleImputer(add_indicator=True, keep_empty_features=True), StandardScaler())
    scaled = scaling.fit(inputs[training]).transform(inputs).astype(np.float32)
    network = MLPClassifier(
        hidden,
        batch_size=min(_BATCH_ROWS, len(training)),
        learning_rate_init=_LEARNING_RATE,
        random_state=np.random.RandomState(seed),  # With a plain seed, every epoch would have the same order.
    )
    classes = create_class_labels(labels[training], edges)
    for _ in range(epochs):  # Only partial_fit can be told of bins that no training label falls in.
        network.partial_fit(scaled[training], classes, classes=np.arange(bins))
    # Compute the logits by hand. scikit-learn gives only probabilities, in which far bins round to 0.
    layer = scaled[held_out]
    for weights, biases in zip(network.coefs_, network.intercepts_, strict=True):
        logits = layer @ weights + biases
        layer = np.maximum(logits, 0)
    return tuple(Outputs(logits, labels[held_out], edges, centers))
