"""The classify task."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.datasets import load_digits

import labrc

from support.tables import CLASS_INDICES, make_noise_frame, run_classify

SUBJECTS = np.repeat(np.arange(60), 4)
VISITS = np.tile(np.arange(4), 60)


def make_subject_table(**identifiers):
    """Return four nearly equal rows for each of 60 subjects, whose labels are random."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60, 6))[SUBJECTS] + rng.normal(0, 0.01, (240, 6))
    labels = rng.permutation(np.arange(60) % 2)[SUBJECTS]
    return pd.DataFrame(features).add_prefix("x").assign(label=labels, **identifiers).sample(frac=1, random_state=0)


def classify_frame(data, **options):
    return labrc.run_task("classify", "ideal", data=data.reset_index(drop=True), **{"nodes": 80, **options})


def count_groups(run):
    return np.unique(run.problem.groups).size


@pytest.fixture
def rings_path(tmp_path):
    """Three concentric classes, sorted, with a row number and columns of very different scales."""
    rng, class_indices = np.random.default_rng(0), np.repeat([0, 1, 2], 80)
    angle, radius = rng.uniform(0, 6.3, 240), 0.3 + class_indices + 0.1 * rng.normal(size=240)
    names = np.array(["=inner", "middle", "outer"])[class_indices]
    rows = [
        f"{row_index},{1e4 * row_radius * np.cos(row_angle)},{7 + row_radius * np.sin(row_angle)},{class_name}"
        for row_index, (row_radius, row_angle, class_name) in enumerate(zip(radius, angle, names, strict=True))
    ]
    (path := tmp_path / "rings.csv").write_text("\n".join(["no,x,y2,Kind", *rows]).replace("outer", "OUTER", 1))
    return path


RNG = np.random.default_rng(0)
NOISE_FRAME = make_noise_frame(RNG)


def test_classify_with_missing_cells_raises_drops_or_fills(tmp_path):
    frame = NOISE_FRAME.assign(a=NOISE_FRAME.a + 9 * CLASS_INDICES, b=NOISE_FRAME.b.astype(object))
    frame.loc[[5, 60], "b"] = "?"
    with pytest.raises(labrc.InputError, match=r"row 7.*--missing drop.*--missing fill"):
        run_classify(frame, tmp_path)
    for missing_policy, expected_row_count in {"drop": 78, "fill": 80}.items():
        run = run_classify(frame, tmp_path, missing=missing_policy)
        assert len(run.targets) == expected_row_count and run.score > 0.95
        assert (labrc.Model.from_run(run).predict(frame) != "").sum() == expected_row_count


def test_classify_in_esn_mode_with_time_column_sorts_rows():
    inputs = np.random.default_rng(0).uniform(-1, 1, 600)
    frame = pd.DataFrame({"x": inputs, "time": np.arange(600), "label": np.where(np.roll(inputs, 2) > 0, "up", "down")})
    run = labrc.run_task("classify", "ideal", data=frame[::-1], mode="esn", nodes=50)
    assert run.score > 0.9 and np.corrcoef(run.inputs[:, 0], inputs)[0, 1] == pytest.approx(1)
    labels = labrc.Model.from_run(run).predict(frame)
    assert set(labels[:60]) == {""} and np.mean(labels[60:] == frame.label[60:]) > 0.9


def build_four_run_table(correlation):
    """Return four runs of one label, and features that are independent of the label."""
    features = lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=(200, 3)), axis=0)
    return pd.DataFrame(features).add_prefix("x").assign(label=np.repeat(["a", "b", "a", "b"], 50))


def test_classify_autocorrelated_features_with_few_runs_is_refused_unless_ungrouped():
    with pytest.raises(labrc.InputError, match="time series with only 4 runs"):
        labrc.run_task("classify", "ideal", data=build_four_run_table(0.97), nodes=10)
    assert labrc.run_task("classify", "ideal", data=build_four_run_table(0.97), nodes=10, group="none").score > 0.6


def test_classify_concatenated_sorted_files_is_accepted():
    table = build_four_run_table(0).assign(x0=np.tile(np.sort(np.random.default_rng(1).normal(size=50)), 4))
    lower_bound, upper_bound = labrc.run_task("classify", "ideal", data=table, nodes=10).summary()["interval"]
    assert lower_bound < 0.5 < upper_bound


@pytest.mark.parametrize(("correlation", "is_grouped"), [(0.97, True), (0, False)])
def test_classify_short_runs_are_grouped_only_with_autocorrelated_features(correlation, is_grouped):
    table = build_four_run_table(correlation).assign(label=np.resize(np.repeat(["a", "b"], 3), 200))
    remarks = labrc.run_task("classify", "ideal", data=table, nodes=10).summary()["remarks"]
    assert any("grouped by runs" in remark for remark in remarks) == is_grouped


@pytest.mark.parametrize(
    ("identifiers", "options"),
    [
        ({"id": SUBJECTS}, {}),
        ({"Patient": [f"p{subject}" for subject in SUBJECTS]}, {}),
        ({"subject_no": SUBJECTS, "visit_id": VISITS, "row_id": np.arange(240)}, {}),
        ({"id": SUBJECTS}, {"columns": ["x0", "x1", "x2"]}),
        ({"id": SUBJECTS}, {"mode": "esn"}),
    ],
    ids=["numeric", "text", "crossed", "explicit_columns", "esn"],
)
def test_classify_with_repeated_id_scores_at_chance(identifiers, options):
    run = classify_frame(make_subject_table(**identifiers), **options)
    lower_bound, upper_bound = run.summary()["interval"]
    assert count_groups(run) == 60
    assert run.score < 0.7
    assert lower_bound < 0.5 < upper_bound
    assert any("grouped by the repeated ID" in remark for remark in run.remarks())


def test_classify_with_missing_ids_keeps_those_rows_separate():
    assert count_groups(classify_frame(make_subject_table(id=np.where(SUBJECTS < 5, np.nan, SUBJECTS)))) == 55 + 20


def test_classify_with_id_that_encodes_the_label_does_not_group():
    table = make_subject_table()
    assert classify_frame(table.assign(class_id=table.label + 7)).problem.groups is None


def test_classify_with_three_subjects_that_determine_the_label_raises():
    table = make_subject_table()
    with pytest.raises(labrc.InputError, match=r"repeated ID 'patient'.*--group none"):
        classify_frame(table.assign(patient=table.label * (1 + table.index % 2)))


def test_classify_with_unbalanced_independent_labels_does_not_group():
    labels = (np.random.default_rng(1).random(240) < 0.08).astype(int)
    assert classify_frame(make_subject_table().assign(label=labels)).problem.groups is None


def test_classify_with_time_series_of_four_runs_raises():
    table = make_subject_table().assign(label=np.arange(240) // 60 % 2, date=pd.date_range("2020-01-01", periods=240))
    with pytest.raises(labrc.InputError, match=r"only 4 runs.*--mode esn"):
        classify_frame(table)


def test_classify_with_equal_class_means_has_baseline_at_chance():
    features = np.random.default_rng(0).normal(size=(2, 20, 3))
    features -= features.mean(axis=1, keepdims=True)
    table = pd.DataFrame(features.reshape(40, 3)).add_prefix("x").assign(label=np.repeat(["a", "b"], 20))
    assert classify_frame(table, scaling="none").baseline == 0.5


def test_classify_with_constant_states_and_fixed_ridge_scores_the_majority_share():
    table = make_subject_table().iloc[:41].assign(label=np.arange(41) % 2)
    assert classify_frame(table, scaling="none", ridge=1e12).score == pytest.approx(21 / 41)


def test_classify_on_no_signal_file_has_baseline_near_chance(shared_data):
    run = labrc.run_task("classify", "ideal", data=shared_data / "import_cases" / "no_signal.csv")
    assert run.baseline == pytest.approx(0.5, abs=0.1)
    assert not run.summary()["beats_baselines"]


def test_classify_with_nearly_constant_columns_limits_inputs_to_6_sigma():
    run = classify_frame(load_digits(as_frame=True).frame.iloc[:300])
    assert np.abs(run.inputs).max() * np.sqrt(64) == pytest.approx(6)


@pytest.mark.long
def test_classify_digits_on_default_bench_scores_above_95_percent():
    run = labrc.run_task("classify", data=load_digits(as_frame=True).frame)
    assert run.score > 0.95


@pytest.mark.parametrize("options", [{}, {"folds": 5}, {"rig": "virtual"}, {"mode": "esn", "nodes": 40, "kappa": 0.3}])
def test_classify_on_concentric_rings_beats_baseline(rings_path, options):
    run = labrc.run_task("classify", **{"rig": "ideal"} | options, data=rings_path)
    assert run.score > 0.9 and run.baseline < 0.6 and run.problem.schema.columns == ["x", "y2"]
    assert run.targets.shape[1] == 3 and run.settings["mode"] == options.get("mode", "elm")


def test_classify_with_column_scaling_fits_only_untested_rows(rings_path):
    run = labrc.run_task("classify", "ideal", data=rings_path)
    np.testing.assert_allclose(run.inputs[: run.problem.split[2]].mean(axis=0), 0, atol=1e-12)
    assert len(run.result.prediction) == 240 - run.problem.split[2] == 216


@pytest.mark.parametrize(("name", "min_accuracy"), [("leukemia", 0.94), ("dlbcl", 0.92)])
@pytest.mark.long
def test_classify_on_microarrays_reaches_expected_accuracy(shared_data, name, min_accuracy):
    path = shared_data / f"{name}.csv.gz"
    assert (
        np.mean([labrc.run_task("classify", "ideal", data=path, nodes=800, seed=seed).score for seed in range(5)])
        >= min_accuracy
    )
    assert labrc.run_task("classify", data=path, nodes=800, repeats=10).score > 0.85


def test_classify_saved_model_labels_new_rows(rings_path, cli):
    assert cli("run", "classify", "--rig", "ideal", "--data", rings_path, "--save-model", "model.h5")[0] == 0
    rings_path.with_name("new.csv").write_text("Y2;X\n7,1;1000\n7,0;23000\n")
    assert cli("apply", "model.h5", "--data", "new.csv", "--out", "out.csv")[0] == 0
    assert rings_path.with_name("out.csv").read_text().split("\n")[:3] == ["predicted Kind", "'=inner", "OUTER"]
