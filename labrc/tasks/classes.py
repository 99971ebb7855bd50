"""The conversion of labels to class indices."""

from collections.abc import Sequence

import numpy as np

from labrc_drivers import InputError

_MAX_CLASS_COUNT = 1000


def find_classes(labels: np.ndarray, source: str, row_names: Sequence[object]) -> tuple[list[str], np.ndarray]:
    """Return the class names, and each row's class index. Labels that differ only in letter case are one class."""
    _, first_indices, class_indices, class_sizes = np.unique(
        np.char.lower(labels), return_index=True, return_inverse=True, return_counts=True
    )
    if not 2 <= class_sizes.size <= _MAX_CLASS_COUNT:
        raise InputError(f"{source} has {class_sizes.size} different label(s); 2 to {_MAX_CLASS_COUNT} are needed")
    if class_sizes.min() < 2:
        row_index = first_indices[class_sizes.argmin()]
        raise InputError(
            f"{source}, at {row_names[row_index]}: label {str(labels[row_index])!r} has 1 sample, and needs at least 2"
        )
    return labels[first_indices].tolist(), class_indices


def check_class_coverage(class_indices: np.ndarray, training_rows: slice, classes: list[str]) -> None:
    untrained_classes = np.setdiff1d(class_indices, class_indices[training_rows])
    if untrained_classes.size:
        raise InputError(
            f"the training part has no sample of class {classes[untrained_classes[0]]!r}. "
            "The split follows the data's order, so the data must not be sorted by class"
        )
