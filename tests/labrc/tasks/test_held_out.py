"""The masks here are untrained, because only their record of the learned rows matters. test_data_files.py trains one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import labrc
from labrc.api.array_tasks import unpack_task
from labrc.config.experiment import Experiment
from labrc.core.settings import compute_mask_checksum
from labrc.storage.problem_notes import encode_notes
from labrc.storage.run_remarks import describe_mask
from labrc.storage.training_records import build_record

SERIES_KINDS = ["continuous", "rounded", "8-bit", "binary", "random walk"]


def build_problem(task, **options):
    name, all_options = unpack_task(task, options)
    return Experiment.parse(name, "ideal", all_options).build_problem()


def build_mask_options(task, **options):
    problem = build_problem(task, **options)
    mask = np.random.default_rng(0).uniform(-1, 1, (6, problem.inputs.shape[1] + 1))
    split = {"split_seed": options["split_seed"]} if "split_seed" in options else {}
    purpose = " ".join(map(str, [compute_mask_checksum(mask), unpack_task(task, {})[0], *split.values()]))
    record = build_record(purpose, {"rig": "ideal"}, problem)
    return problem, {"mask": mask, "trained_mask": purpose, "trained_on": record, **split}


def make_table(row_count, seed):
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(row_count, 5))).add_prefix("x")
    return table.assign(label=np.where(table.x0 > 0, "a", "b"))


def get_first_values(problem, part):
    return {round(float(np.ravel(row)[0]), 5) for row in problem.raw_rows[part]}


def make_series(kind, seed, length=2000):
    noise = np.random.default_rng(seed).normal(size=length)
    return {
        "continuous": noise,
        "rounded": noise.round(3),
        "8-bit": np.round(100 * np.sin(np.arange(length) / 3) + 3 * noise),
        "binary": (noise > 0) * 1.0,
        "random walk": noise.cumsum().round(1),
    }[kind]


@pytest.mark.parametrize(
    ("change", "csv_options", "min_test_count"),
    [
        (lambda table: table.sort_values("x1"), {}, 50),
        (lambda table: table.sort_values("label"), {"sep": ";", "decimal": ",", "float_format": "%.8g"}, 50),
        (lambda table: table.iloc[7:], {}, 43),
        (lambda table: pd.concat([make_table(40, 1), table]), {}, 60),
        (lambda table: pd.concat([make_table(400, 1), table.iloc[:20]]), {}, 105),
    ],
    ids=["sorted", "saved again", "rows removed", "rows added", "mostly new"],
)
def test_classify_changed_file_tests_only_unlearned_rows(change, csv_options, min_test_count, tmp_path):
    table = make_table(200, 0)
    original_problem, options = build_mask_options("classify", data=table, split_seed=0)
    change(table).to_csv(tmp_path / "data.csv", index=False, **csv_options)
    problem = build_problem("classify", data=tmp_path / "data.csv", **options)
    assert not get_first_values(problem, problem.test) & get_first_values(
        original_problem, slice(original_problem.test.start)
    )
    assert len(problem.targets[problem.test]) >= min_test_count


@pytest.mark.parametrize("seed", [0, 1], ids=["same data", "new data"])
def test_classify_no_learned_test_row_keeps_split(seed):
    _, options = build_mask_options("classify", data=make_table(200, 0), split_seed=0)
    expected = build_problem("classify", data=make_table(200, seed), split_seed=0)
    assert encode_notes(build_problem("classify", data=make_table(200, seed), **options)) == encode_notes(expected)


@pytest.mark.parametrize("split_seed", [7, None])
@pytest.mark.parametrize("omitted", [{}, {"trained_on": ""}], ids=["recorded", "not recorded"])
def test_classify_other_split_seed_is_refused(split_seed, omitted):
    _, options = build_mask_options("classify", data=make_table(200, 0), split_seed=0)
    with pytest.raises(labrc.InputError, match=f"trained with split_seed=0, not {split_seed}"):
        build_problem("classify", data=make_table(200, 0), **options | omitted | {"split_seed": split_seed})


def test_classify_only_learned_rows_is_refused():
    table = make_table(200, 0)
    original_problem, options = build_mask_options("classify", data=table, split_seed=0)
    with pytest.raises(labrc.InputError, match="has learned 38 of the 38 test rows"):
        build_problem("classify", data=table.loc[original_problem.source_indices[:150]], **options)


def test_sequences_reordered_tests_same_sequences_and_moved_split_is_refused():
    rng = np.random.default_rng(0)
    sequences = [rng.normal(size=(rng.integers(5, 9), 2)) for _ in range(80)]
    labels = ["a", "b"] * 40
    original_problem, options = build_mask_options(labrc.SequenceTask(sequences, labels), split_seed=0)
    problem = build_problem(labrc.SequenceTask(sequences[::-1], labels[::-1]), **options)
    assert get_first_values(problem, problem.test) == get_first_values(original_problem, original_problem.test)
    with pytest.raises(labrc.InputError, match="has learned"):
        build_problem(labrc.SequenceTask(sequences, labels, split=(60, 20)), **options)


@pytest.mark.parametrize("kind", SERIES_KINDS)
def test_series_shortened_delays_test_start_and_moved_split_is_refused(kind):
    series = make_series(kind, 0)
    original_problem, options = build_mask_options("predict", data=series)
    assert build_problem("predict", data=series[:-100], **options).test.start == original_problem.test.start
    for changes in ({"split": (0.3, 0.3, 0.4)}, {"data": series[:1400]}):
        with pytest.raises(labrc.InputError, match="has learned"):
            build_problem("predict", **options | {"data": series} | changes)


@pytest.mark.parametrize("kind", SERIES_KINDS)
def test_series_same_extended_or_new_keeps_split(kind):
    _, options = build_mask_options("predict", data=make_series(kind, 0))
    for series in (make_series(kind, 0), make_series(kind, 0, 2500), make_series(kind, 1)):
        assert build_problem("predict", data=series, **options).split == build_problem("predict", data=series).split


def test_series_sorted_rows_is_refused():
    table = make_table(500, 0)
    columns = {"columns": ["x0", "x1"], "targets": "x2"}
    _, options = build_mask_options("series", data=table, **columns)
    with pytest.raises(labrc.InputError, match="has learned"):
        build_problem("series", data=table.sort_values("x3"), **columns, **options)


def test_run_and_sweep_mask_from_other_rig_have_remark(caplog):
    series = make_series("continuous", 0, 200)
    _, options = build_mask_options("predict", data=series)
    assert "mask" not in str(labrc.run_task("predict", "ideal", data=series, **options).remarks())
    options["trained_on"] = options["trained_on"].replace('"ideal"', '"lab.toml"')
    expected = "the mask was trained on another rig: lab.toml, not ideal"
    assert expected in labrc.run_task("predict", "ideal", data=series, **options).remarks()
    labrc.sweep("predict", {"kappa": [0.5]}, "ideal", data=series, workers=1, **options)
    assert expected in caplog.text


@pytest.mark.parametrize(
    ("serial", "delay_s", "expected"),
    [("1", 1e-5, None), ("2", 1e-5, "lab.toml, not renamed.toml"), ("1", 2e-5, "its delay was 1e-05 s, not 2e-05 s")],
)
def test_describe_mask_identifies_rig_by_instruments_and_delay(serial, delay_s, expected):
    def make_origin(serial, delay_s):
        return {"rig": "lab.toml", "instruments": {"laser": serial}, "calibration": {"delay_s": [delay_s, 0]}}

    _, options = build_mask_options("memory")
    options["trained_on"] = build_record(options["trained_mask"], make_origin("1", 1e-5), None)
    experiment = replace(Experiment.parse("memory", "ideal", options), rig="renamed.toml")
    remarks = describe_mask(experiment, make_origin(serial, delay_s))
    assert remarks == ([f"the mask was trained on another rig: {expected}"] if expected else [])


def test_trained_on_damaged_is_refused():
    with pytest.raises(labrc.InputError, match="damaged"):
        build_problem("memory", trained_on='{"mask_checksum": 1')
