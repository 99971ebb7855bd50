import numpy as np
import pytest

import labrc

SEQUENCE_OPTIONS = {"nodes": 40, "snr_db": 40}


def make_chirps(sequence_count, seed=0):
    """Return sequences and labels. The classes differ only in frequency, so their mean inputs are equal."""
    rng = np.random.default_rng(seed)
    labels = ["slow", "fast"] * (sequence_count // 2)
    phase_sequences = [np.arange(rng.integers(15, 40)) * (0.6 if label == "slow" else 2.2) for label in labels]
    return [
        np.c_[np.sin(phases_rad + rng.uniform(0, 6)), rng.normal(size=phases_rad.size)]
        for phases_rad in phase_sequences
    ], labels


@pytest.mark.parametrize("pooling", ["mean", "vote"])
def test_sequences_of_unequal_length_train_a_reusable_model(pooling, tmp_path):
    task = labrc.SequenceTask(*make_chirps(60), test=make_chirps(40, 1), metric="error_rate", washout=2)
    run = labrc.run_task(task, "ideal", pooling=pooling, out=tmp_path / "run.h5", **SEQUENCE_OPTIONS)
    assert run.score < 0.1 < run.baseline and run.confusion().sum(axis=1).tolist() == [20, 20]
    assert run.summary()["interval"][1] > run.score and labrc.analyze(tmp_path / "run.h5").score == run.score
    sequences, labels = make_chirps(20, 2)
    assert np.mean(labrc.load_model(tmp_path / "run.h5").predict(sequences) == labels) > 0.85


def test_pooling_after_washout_averages_documented_steps():
    from labrc.learning.features import extract_features

    for options, part_row_indices in (({"parts": 2}, [[1, 2], [3, 4, 5]]), ({"pooling": "last"}, [[5]])):
        task = labrc.SequenceTask(np.random.default_rng(0).normal(size=(12, 6)), [0, 1] * 6, washout=1)
        run = labrc.run_task(task, "ideal", nodes=3, rest=4, **options)
        expected = np.concatenate([run.states[14:20][row_indices].mean(axis=0) for row_indices in part_row_indices])
        np.testing.assert_allclose(extract_features(run.problem, run.states)[1], expected)


def test_sequences_with_duplicates_score_at_chance_or_report_leak():
    rng = np.random.default_rng(0)
    noise = [rng.normal(size=10) for _ in range(60)]
    run = labrc.run_task(labrc.SequenceTask(noise * 2, ([0] * 30 + [1] * 30) * 2), "ideal", rest=0, nodes=60)
    assert run.score < 0.7
    leaked_run = labrc.run_task(
        labrc.SequenceTask(noise, [0, 1] * 30, test=(noise[:4], [0, 1] * 2)), "ideal", **SEQUENCE_OPTIONS
    )
    assert "4 test sequence(s) have a copy" in " ".join(leaked_run.remarks())


def test_sequences_with_short_rest_report_carryover():
    task = labrc.SequenceTask(*make_chirps(40))
    long_memory = {"kappa": 0.98, "phi": 0.3, "gamma": 0.1, "bias_scale": 0.1, "nodes": 40}
    assert "longer --rest" in " ".join(labrc.run_task(task, "ideal", rest=3, **long_memory).remarks())
    assert "longer --rest" not in " ".join(labrc.run_task(task, "ideal", **SEQUENCE_OPTIONS).remarks())


@pytest.mark.parametrize("options", [{}, {"split": (30, 10, 20)}, {"split": (0.7, 0.3)}])
def test_sequences_with_each_split_support_sweep_and_tune(options):
    task = labrc.SequenceTask(*make_chirps(60), **options)
    assert labrc.sweep(task, {"gamma": [0, 0.7]}, "ideal", **SEQUENCE_OPTIONS).ranked()[0]["gamma"] == 0.7
    tuning = labrc.tune(task, "network", trials=3, nodes=20)
    assert tuning.score > tuning.baseline


@pytest.mark.parametrize("rig", ["virtual", "continuous", "network", "liquid"])
def test_sequences_on_each_backend_beat_baseline(rig):
    run = labrc.run_task(labrc.SequenceTask(*make_chirps(60)), rig, nodes=60)
    assert run.score > 0.75 and run.score > run.baseline


@pytest.mark.parametrize(
    ("sequences", "labels", "options", "cause"),
    [
        ([[1, 2]] * 6, [0, 1] * 2, {}, "6 sequences need 6 labels"),
        ([[1, 2], [[1, 2]]], [0, 1], {}, "sequence 1 has 2 value"),
        ([[1, 2], [1, np.nan]], [0, 1], {}, "sequence 1 has no finite value at step 1"),
        (make_chirps(20)[0], [0] * 10 + [1] * 10, {"split": (10, 10)}, "no sample of class '1'"),
        (*make_chirps(20), {"washout": 30}, "no longer than the washout"),
        (*make_chirps(20), {"metric": "nmse"}, "accuracy or error-rate"),
    ],
)
def test_sequences_with_invalid_data_raise(sequences, labels, options, cause):
    with pytest.raises(labrc.InputError, match=cause):
        labrc.run_task(labrc.SequenceTask(sequences, labels, **options), "ideal")


@pytest.mark.parametrize(("name", "max_error_rate"), [("spoken_digits.zip", 0.015), ("japanese_vowels", 0.02)])
@pytest.mark.long
def test_sequence_benchmarks_on_default_bench_meet_error_limits(shared_data, name, max_error_rate):
    assert labrc.run_task("sequences", data=shared_data / name, metric="error-rate").score <= max_error_rate
