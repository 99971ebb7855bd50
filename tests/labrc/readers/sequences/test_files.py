import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

import labrc

SEQUENCE_OPTIONS = {"nodes": 40, "snr_db": 40}


def make_chirps(sequence_count, seed=0):
    """Return sequences and labels. The classes differ only in frequency, so their mean inputs are equal."""
    rng = np.random.default_rng(seed)
    labels = ["slow", "fast"] * (sequence_count // 2)
    phase_arrays = [np.arange(rng.integers(15, 40)) * (0.6 if label == "slow" else 2.2) for label in labels]
    return [np.c_[np.sin(phases + rng.uniform(0, 6)), rng.normal(size=phases.size)] for phases in phase_arrays], labels


@pytest.mark.long
def test_read_sequences_from_ts_file_or_tables_matches_arrays(cli, tmp_path):
    sequences, labels = make_chirps(30)
    lines = [
        ":".join([*(",".join(map(str, column)) for column in sequence.T), label])
        for sequence, label in zip(sequences, labels, strict=True)
    ]
    (tmp_path / "a.ts").write_text("# title\n@classLabel true slow fast\n@data\n" + "\n".join(lines))
    expected = labrc.run_task(labrc.SequenceTask(sequences, labels), "ideal", **SEQUENCE_OPTIONS)
    assert np.array_equal(labrc.run_task("sequences", "ideal", data="a.ts", **SEQUENCE_OPTIONS).inputs, expected.inputs)
    for index, (sequence, label) in enumerate(zip(sequences, labels, strict=True)):
        (tmp_path / "tables" / label).mkdir(parents=True, exist_ok=True)
        frame = pd.DataFrame({"time": np.arange(len(sequence)) / 10, "a": sequence[:, 0], "b": sequence[:, 1]})
        frame.iloc[::-1, :: 1 if index < 2 else -1].to_csv(
            tmp_path / "tables" / label / f"{index:02d}.csv", index=False
        )
    run = labrc.run_task("sequences", "ideal", data="tables", out="run.h5", **SEQUENCE_OPTIONS)
    assert run.summary()["columns"] == ["a", "b"] and run.score > 0.8
    assert cli("apply", "run.h5", "--data", "tables", "--out", "out.csv")[0] == 0
    predictions = pd.read_csv("out.csv")
    assert (predictions.sequence.str[:4] == predictions["predicted class"]).mean() > 0.9


def test_read_sequences_from_wav_archive_handles_mixed_rates(tmp_path):
    rng = np.random.default_rng(0)
    for index in range(36):
        directory = tmp_path / "sounds" / ("test" if index >= 24 else "train")
        directory.mkdir(parents=True, exist_ok=True)
        rate_hz, class_name = rng.choice([8000, 22_050]), ["low", "high"][index % 2]
        times_s = np.arange(0, rng.uniform(0.2, 0.3), 1 / rate_hz)
        waveform = np.sin(2 * np.pi * (400 if class_name == "low" else 1500) * times_s) + 0.1 * rng.normal(
            size=times_s.size
        )
        wavfile.write(
            directory / f"{class_name}_{index}.wav", rate_hz, (waveform * rng.uniform(1e3, 2e4)).astype(np.int16)
        )
    archive_path = shutil.make_archive(tmp_path / "sounds", "zip", tmp_path / "sounds")
    run = labrc.run_task("sequences", "ideal", data=archive_path, **SEQUENCE_OPTIONS)
    assert run.score == 1 and len(run.result.prediction) == 12
    assert labrc.Model.from_run(run).predict(tmp_path / "sounds/test/high_25.wav").tolist() == ["high"]
    (tmp_path / "sounds/train/low_99.wav").write_text("no sound")
    with pytest.raises(labrc.InputError, match=r"low_99.wav: it is not a WAV file"):
        labrc.run_task("sequences", "ideal", data=tmp_path / "sounds")


def test_read_sequences_with_alternative_directory_names_finds_split(tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "metadata.csv").write_text("about,the data")
    for index in range(60):
        directory = tmp_path / "data" / ["training", "val", "testing"][index % 3] / ["license_plate", "b"][index % 2]
        directory.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"ax": rng.normal(size=12), "label": index % 2}).to_csv(directory / f"{index}.csv", index=False)
    summary = labrc.run_task("sequences", "ideal", data=tmp_path, **SEQUENCE_OPTIONS).summary()
    assert (summary["columns"], summary["classes"], summary["trials"]) == (["ax"], ["b", "license_plate"], 20)
