"""Shuffling and splitting of independent samples: table rows or whole sequences."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PrivateAttr

from labrc.core.options import OptionGroup, OptionMetadata
from labrc.tasks.groups import group_by_keys, split_by_group
from labrc.tasks.task import Task, create_data_rng
from labrc_drivers import InputError

_MAX_LEAVE_ONE_OUT_COUNT = 2000
_MIN_GROUP_COUNT = 3
_MIN_SCALING_SAMPLES = 10
_MAX_SCALING_SAMPLES = 500
DEFAULT_FOLD_COUNT = 10  # the fold count where leave-one-out does not apply


@dataclass(frozen=True)
class Arrangement:
    order: np.ndarray  # the permutation of the samples
    split: tuple[int, int, int]
    folds: int
    scaling_sample_count: int  # this many initial samples are never tested, so a scaling may be fitted to them
    groups: np.ndarray | None  # each sample's group index, or None if all samples are independent
    holdout_start: int | None = None
    remarks: tuple[str, ...] = ()


class CrossValidatedTask(Task):
    folds: Annotated[
        int | None,
        Field(ge=2),
        OptionMetadata(
            "Folds of the cross-validation. Default: leave-one-out, or 10 above 2000 rows or with groups.",
            OptionGroup.CLASSIFY,
        ),
    ] = None
    split_seed: Annotated[
        int | None,
        Field(ge=0, lt=2**63),
        OptionMetadata(
            "Test on a quarter of the rows, drawn with this seed, and validate on the rest.", OptionGroup.CLASSIFY
        ),
    ] = None
    _is_excluded_from_test: np.ndarray | None = PrivateAttr(None)

    def exclude_from_test(self, is_excluded: np.ndarray) -> Self:
        """Return a copy that never tests the samples, in file order, where `is_excluded` is true, nor their groups."""
        task_copy = self.model_copy()
        task_copy._is_excluded_from_test = is_excluded
        return task_copy

    @classmethod
    def get_selection_options(cls, seed: int) -> Mapping[str, object]:
        return {"split_seed": seed}

    @classmethod
    def get_estimator_options(cls) -> Mapping[str, object]:
        return {"folds": DEFAULT_FOLD_COUNT}

    @property
    def uses_seed(self) -> bool:
        return self.split_seed is None

    def draw_permutation(self, sample_count: int, seed: int) -> np.ndarray:
        """Return a permutation of `sample_count` samples.

        Files are often sorted by class, which a reservoir's memory or drift would leak.
        """
        return create_data_rng(seed if self.split_seed is None else self.split_seed).permutation(sample_count)

    def arrange_samples(self, order: np.ndarray, groups: np.ndarray, needs_scaling: bool, source: str) -> Arrangement:
        """Split the samples at group boundaries. `groups` has the group index of each sample in `order`."""
        sample_count = order.size
        test_start = 3 * sample_count // 4
        if self._is_excluded_from_test is not None:
            is_excluded = np.isin(groups, groups[self._is_excluded_from_test[order]])
            sort_indices = np.argsort(~is_excluded, kind="stable")
            order = order[sort_indices]
            groups = group_by_keys([groups[sort_indices]])
            test_start = max(test_start, int(is_excluded.sum()))
        scaling_sample_count = _count_scaling_samples(groups) if needs_scaling else 0
        requested_boundaries = (
            [scaling_sample_count, sample_count, sample_count]
            if self.split_seed is None
            else [scaling_sample_count, sample_count // 2, test_start]
        )
        group_permutation, (scaling_sample_count, half_index, first_test_index) = split_by_group(
            groups, requested_boundaries
        )
        groups = groups[group_permutation]
        shared_groups = omit_trivial_groups(groups)
        holdout_start = None
        if self.split_seed is None:
            split = (0, scaling_sample_count, scaling_sample_count)
        elif half_index < first_test_index < sample_count:
            split = (0, scaling_sample_count, first_test_index)
            holdout_start = half_index
        else:
            raise InputError(f"{source} has too few different rows or groups to set a quarter aside for testing")
        fold_count = self.count_folds(groups[scaling_sample_count:first_test_index], shared_groups is None, source)
        return Arrangement(
            order[group_permutation], split, fold_count, scaling_sample_count, shared_groups, holdout_start
        )

    def count_folds(self, groups: np.ndarray, are_ungrouped: bool, source: str) -> int:
        """Return the fold count for the cross-validated samples' `groups`.

        `are_ungrouped` means that each group has one sample.
        """
        group_count = np.unique(groups).size
        unit_name = "rows" if are_ungrouped else "groups of related rows"
        if group_count < _MIN_GROUP_COUNT and not are_ungrouped:
            raise InputError(
                f"{source} leaves {group_count} {unit_name} to cross-validate, and {_MIN_GROUP_COUNT} are needed"
            )
        fold_count = self.folds or (
            group_count
            if are_ungrouped and group_count <= _MAX_LEAVE_ONE_OUT_COUNT
            else min(DEFAULT_FOLD_COUNT, group_count)
        )
        if fold_count > group_count:
            raise InputError(f"{fold_count} folds are more than the {group_count} {unit_name} that are cross-validated")
        return fold_count


def omit_trivial_groups(groups: np.ndarray) -> np.ndarray | None:
    """Return `groups`, or None if every group has a single sample."""
    return groups if np.unique(groups).size < groups.size else None


def _count_scaling_samples(groups: np.ndarray) -> int:
    """Return the number of samples reserved for scaling.

    They span several groups, because a single group has too little variance.
    """
    group_sizes = np.bincount(groups)
    first_group_sizes = group_sizes[: min(_MIN_SCALING_SAMPLES, group_sizes.size // 3)]
    sample_count = min(max(groups.size // 10, _MIN_SCALING_SAMPLES), _MAX_SCALING_SAMPLES)
    return min(max(sample_count, int(first_group_sizes.sum())), groups.size // 3)
