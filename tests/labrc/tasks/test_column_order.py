"""A trained mask gets its input columns in the order of its training data."""

import numpy as np
import pandas as pd
import pytest

import labrc
from labrc.api.array_tasks import unpack_task
from labrc.config.experiment import Experiment
from labrc.core.settings import compute_mask_checksum
from labrc.storage.training_records import build_record

PERMUTED_COLUMNS = ["x2", "x0", "x3", "x1", "label"]


def build_table(seed):
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(120, 4))).add_prefix("x")
    return table.assign(label=np.where(table.x0 > 0, "a", "b"))


def build_problem(task, **options):
    name, task_options = unpack_task(task, options)
    return Experiment.parse(name, "ideal", task_options).build_problem()


def build_mask_options(task, **options):
    """Return the options of a random mask that is recorded as trained on the data of `task`."""
    problem = build_problem(task, **options)
    mask = np.random.default_rng(0).uniform(-1, 1, (10, problem.inputs.shape[1] + 1))
    trained_mask = f"{compute_mask_checksum(mask)} {unpack_task(task, {})[0]}"
    record = build_record(trained_mask, {"rig": "ideal"}, problem)
    return options | {"mask": mask, "trained_mask": trained_mask, "trained_on": record}


@pytest.mark.parametrize(
    ("has_header", "seed"), [(True, 0), (False, 0), (True, 1)], ids=["header", "no header", "new rows"]
)
def test_classify_permuted_columns_gives_same_inputs(has_header, seed, tmp_path):
    tables = {
        "training": build_table(0),
        "original": build_table(seed),
        "permuted": build_table(seed)[PERMUTED_COLUMNS],
    }
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False, header=has_header)
    options = build_mask_options("classify", data=tmp_path / "training.csv", split_seed=0)
    expected = build_problem("classify", **options | {"data": tmp_path / "original.csv"})
    actual_problem = build_problem("classify", **options | {"data": tmp_path / "permuted.csv"})
    np.testing.assert_array_equal(actual_problem.inputs, expected.inputs)
    assert "order that the mask was trained on" in actual_problem.remarks[-1]


def test_classify_permuted_columns_and_sorted_rows_tests_only_unlearned_rows():
    options = build_mask_options("classify", data=build_table(0), split_seed=0)
    expected = build_problem("classify", **options)
    actual_problem = build_problem("classify", **options | {"data": build_table(0)[PERMUTED_COLUMNS].sort_values("x1")})
    assert set(actual_problem.raw_rows[actual_problem.test, 0]) == set(expected.raw_rows[expected.test, 0])


def test_run_permuted_columns_stores_reusable_settings_and_model(tmp_path):
    options = build_mask_options("classify", data=build_table(0), split_seed=0)
    build_table(0)[PERMUTED_COLUMNS].to_csv(tmp_path / "data.csv", index=False)
    run = labrc.run_task("classify", "ideal", out=tmp_path / "run.h5", **options | {"data": tmp_path / "data.csv"})
    assert labrc.run_task("classify", "ideal", **labrc.load_settings(tmp_path / "run.h5")).score == run.score
    expected = labrc.Model.from_run(labrc.run_task("classify", "ideal", **options)).predict(build_table(1))
    np.testing.assert_array_equal(labrc.Model.from_run(run).predict(build_table(1)), expected)


def test_classify_same_names_with_exchanged_statistics_keeps_order():
    table = build_table(0)
    options = build_mask_options("classify", data=table, split_seed=0)
    swapped_table = table.assign(x1=table.x2.to_numpy()[::-1], x2=table.x1.to_numpy()[::-1])
    assert build_problem("classify", **options | {"data": swapped_table}).schema.columns == ["x0", "x1", "x2", "x3"]


def test_classify_other_columns_has_remark():
    options = build_mask_options("classify", data=build_table(0), split_seed=0)
    problem = build_problem("classify", **options | {"data": build_table(1).rename(columns={"x1": "height"})})
    assert problem.remarks[-1] == "the mask was trained on other columns: 'x0', 'x1', 'x2', 'x3'"


def test_sequences_permuted_array_columns_is_refused():
    sequences = np.random.default_rng(0).normal(size=(20, 8, 3))
    options = build_mask_options(labrc.SequenceTask(list(sequences), ["a", "b"] * 10))
    with pytest.raises(labrc.InputError, match="Give them as '3', '2', '1'"):
        build_problem(labrc.SequenceTask(list(sequences[..., ::-1]), ["a", "b"] * 10), **options)
