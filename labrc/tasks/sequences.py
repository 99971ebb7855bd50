"""Classifying whole sequences, such as spoken words."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from labrc.core.encoding import Encoding
from labrc.core.options import CASE_INSENSITIVE, OptionGroup, OptionMetadata
from labrc.core.problem import SequenceProblem
from labrc.core.schema import DataSchema, Pooling
from labrc.learning.features import pack_sequences
from labrc.learning.metrics import METRICS
from labrc.readers.sequences.dataset import Sequences
from labrc.readers.sequences.files import SequenceReadOptions, read_sequences
from labrc.readers.tables.options import TableOptions
from labrc.readers.tables.table import Table
from labrc.tasks.classes import check_class_coverage, find_classes
from labrc.tasks.cross_validated import DEFAULT_FOLD_COUNT, Arrangement, CrossValidatedTask, omit_trivial_groups
from labrc.tasks.data_task import DataTask
from labrc.tasks.forms import MAX_INPUT_SIGMA
from labrc.tasks.groups import group_by_keys, split_by_group
from labrc.tasks.protocol import ProtocolTask, compute_part_sizes
from labrc.tasks.task import TestData
from labrc_drivers import InputError

_DEFAULT_REST_STEPS = 12


class ClassifySequences(CrossValidatedTask, ProtocolTask, DataTask):
    """Classify sequences that are run consecutively, in random order, with `rest` zero inputs before each."""

    name = "sequences"
    default_metric = "accuracy"

    test_data: TestData = None
    pooling: Annotated[
        Literal["mean", "last", "vote"],
        CASE_INSENSITIVE,
        OptionMetadata(
            "What the readout sees: the mean state of each part, the last state, or every state, with winner takes all.",
            OptionGroup.SEQUENCES,
        ),
    ] = "mean"
    parts: Annotated[
        int, Field(ge=1, le=100), OptionMetadata("Equal parts of a sequence, for the mean.", OptionGroup.SEQUENCES)
    ] = 4
    rest: Annotated[
        int | None,
        Field(ge=0, le=10_000),
        OptionMetadata(
            f"Idle inputs before each sequence. Default: {_DEFAULT_REST_STEPS}, or none for an ELM.",
            OptionGroup.SEQUENCES,
        ),
    ] = None

    def get_default_settings(self, mode: str | None) -> Mapping[str, object]:
        return {"phi": 0.4 * math.pi, "gamma": 0.7}

    def check_training(self, is_linear: bool) -> None:
        if self.pooling == "vote" and not is_linear:
            raise InputError("pooling = vote needs the linear readout")

    def build_problem(self, seed: int, mode: str | None) -> SequenceProblem:
        if not METRICS[self.chosen_metric].is_rate:
            raise InputError(f"sequences have classes, so their metric is accuracy or error-rate, not {self.metric}")
        datasets = self._read_datasets()
        first_dataset = datasets[0]
        sequences = [sequence for dataset in datasets for sequence in dataset.values]
        sequence_names = [name for dataset in datasets for name in dataset.names]
        labels = np.array([label for dataset in datasets for label in dataset.labels])
        washout_steps = self.washout or 0
        for name, sequence, label in zip(sequence_names, sequences, labels, strict=True):
            if len(sequence) <= washout_steps or not label:
                raise InputError(f"{name} has no label" if not label else f"{name} is no longer than the washout")
        classes, class_indices = find_classes(labels, first_dataset.source, sequence_names)
        arrangement = self._arrange_sequences(datasets, _find_sequence_groups(datasets), seed)
        if arrangement.split[1] < arrangement.split[2]:
            check_class_coverage(class_indices[arrangement.order], slice(arrangement.split[2]), classes)

        ordered_sequences = [sequences[sequence_index] for sequence_index in arrangement.order]
        scaling = Encoding.fit_standardization(
            np.concatenate(ordered_sequences[: max(arrangement.scaling_sample_count, 1)])
        )
        encoding = Encoding(
            width=first_dataset.width,
            divide_by_root=True,
            lowest=(-MAX_INPUT_SIGMA,),
            highest=(MAX_INPUT_SIGMA,),
            **scaling,
        )
        rest_steps = (0 if mode == "elm" else _DEFAULT_REST_STEPS) if self.rest is None else self.rest
        inputs, spans = pack_sequences([encoding.apply(sequence) for sequence in ordered_sequences], rest_steps)
        remarks = list(arrangement.remarks)
        if clipped_step_count := encoding.is_out_of_range(np.concatenate(ordered_sequences)).sum():
            remarks.append(f"{clipped_step_count} step(s) beyond {MAX_INPUT_SIGMA:g} σ were fed at that limit")
        part_count = self.parts if self.pooling == "mean" else 1
        schema = DataSchema(
            columns=first_dataset.columns or [str(column + 1) for column in range(first_dataset.width)],
            classes=classes,
            unnamed_column_count=0 if first_dataset.columns else first_dataset.width,
            reading_options=self.get_reading_options(),
            audio_rate_hz=first_dataset.audio_rate_hz,
        )
        targets = np.eye(len(classes))[class_indices[arrangement.order]]
        return SequenceProblem(
            self.chosen_metric,
            inputs,
            targets,
            arrangement.split,
            encoding,
            baseline_taps=1,
            schema=schema,
            remarks=tuple(remarks),
            source_indices=arrangement.order.tolist(),
            folds=arrangement.folds,
            groups=arrangement.groups,
            holdout_start=arrangement.holdout_start,
            pooling=Pooling(
                method=self.pooling, part_count=part_count, rest_steps=rest_steps, washout_steps=washout_steps
            ),
            spans=spans,
            raw_rows=ordered_sequences,
        )

    def count_folds(self, groups: np.ndarray, are_ungrouped: bool, source: str) -> int:
        fold_count = super().count_folds(groups, are_ungrouped, source)
        return min(fold_count, DEFAULT_FOLD_COUNT) if self.pooling == "vote" and not self.folds else fold_count

    def _read_datasets(self) -> list[Sequences]:
        """Return one dataset, or a training dataset and a test dataset."""
        read_options = SequenceReadOptions(
            TableOptions.parse(TableOptions.select_options(self.get_explicit_values()), self.name), self.columns
        )
        datasets = _load_datasets(self.data, read_options)
        if self.test_data is not None:
            datasets = [datasets[0], _load_datasets(self.test_data, read_options.with_format_of(datasets[0]))[-1]]
        if len(datasets) > 1 and self.split:
            raise InputError("these sequences have their own test set, so split does not apply")
        if datasets[-1].width != datasets[0].width or datasets[-1].audio_rate_hz != datasets[0].audio_rate_hz:
            raise InputError(
                f"{datasets[-1].source} has {datasets[-1].width} value(s) a step, "
                f"and {datasets[0].source} has {datasets[0].width}"
            )
        return datasets

    def _arrange_sequences(self, datasets: list[Sequences], groups: np.ndarray, seed: int) -> Arrangement:
        source_description = datasets[0].source
        if len(datasets) == 1 and not self.split:
            permutation = self.draw_permutation(groups.size, seed)
            return self.arrange_samples(permutation, group_by_keys([groups[permutation]]), True, source_description)
        if self.split:
            train_count, validation_count, test_count = compute_part_sizes(self.split, groups.size, "sequences")
        else:
            train_count, validation_count, test_count = len(datasets[0].values), 0, len(datasets[1].values)
        if train_count < 4 or not test_count:
            raise InputError(
                f"{source_description} leaves {train_count} sequence(s) to train on "
                f"and {test_count} to test on, which is too few"
            )
        permutation = self.draw_permutation(train_count + validation_count + test_count, seed)
        permutation = permutation[
            np.argsort(
                np.searchsorted([train_count, train_count + validation_count], permutation, side="right"), kind="stable"
            )
        ]
        group_permutation, (holdout_start, _) = split_by_group(
            group_by_keys([groups[permutation[:train_count]]]), [2 * train_count // 3, train_count]
        )
        permutation[:train_count] = permutation[group_permutation]
        groups = groups[permutation]
        shared_groups = omit_trivial_groups(groups)
        leaked_count = np.isin(groups[train_count + validation_count :], groups[:train_count]).sum()
        remark = f"{leaked_count} test sequence(s) have a copy, or their group, in training: that biases the score"
        remarks = (remark,) if leaked_count else ()
        if validation_count:
            return Arrangement(
                permutation,
                (0, train_count, train_count + validation_count),
                0,
                train_count,
                shared_groups,
                remarks=remarks,
            )
        fold_count = self.count_folds(groups[:train_count], shared_groups is None, source_description)
        return Arrangement(
            permutation, (0, 0, train_count), fold_count, train_count, shared_groups, holdout_start, remarks
        )


def _load_datasets(data: Any, read_options: SequenceReadOptions) -> list[Sequences]:
    if isinstance(data, Table):
        raise InputError("give sequences in memory as labrc.SequenceTask(sequences, labels)")
    return [data] if isinstance(data, Sequences) else read_sequences(data, read_options)


def _find_sequence_groups(datasets: list[Sequences]) -> np.ndarray:
    """Return a group index for each sequence. Duplicates share a group, as do the sequences that the user grouped."""
    content_indices: dict[bytes, int] = {}
    group_keys = [
        np.array(
            [
                content_indices.setdefault(sequence_values.tobytes(), len(content_indices))
                for dataset in datasets
                for sequence_values in dataset.values
            ]
        )
    ]
    if datasets[0].groups:
        test_group_names = [
            f"test {sequence_index}" for dataset in datasets[1:] for sequence_index in range(len(dataset.values))
        ]
        group_keys.append(np.array([*datasets[0].groups, *test_group_names]))
    return group_by_keys(group_keys)
