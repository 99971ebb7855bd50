import json
from pathlib import Path

import numpy as np
import pytest

import labrc

TASK_SIZES = ("--nodes", 20, "--train", 300, "--validation", 100, "--test", 100, "--mode", "elm", "--theta", 1e-6)


@pytest.fixture
def scope_samples(cli):
    """Return oscilloscope samples of the exported waveform after an inverted sin² response."""
    assert "labrc demux" in cli("drive", "narma10", *TASK_SIZES, "--out", "wave.csv", "--run", "plan.h5")[1]
    light = np.repeat(np.sin(np.loadtxt("wave.csv") + 0.7) ** 2, 5)
    return -light + np.random.default_rng(0).normal(0, 1e-3, light.size)


def run_demux(cli, samples, *options):
    name = f"scope{len(list(Path().glob('*.npy')))}.npy"  # Windows does not let a mapped file be replaced
    np.save(name, samples)
    return cli("demux", name, "--run", "plan.h5", "--sample-rate", 5e6, *options)


@pytest.mark.parametrize("prefix_name", ["none", "long_idle", "previous_playback_end"])
@pytest.mark.long
def test_score_recording_writes_scored_run_file(cli, scope_samples, prefix_name):
    prefixes = {
        "none": [],
        "long_idle": np.full(3 * scope_samples.size, scope_samples[0]),
        "previous_playback_end": scope_samples[9000:],
    }
    summary = json.loads(
        run_demux(
            cli,
            np.concatenate([prefixes[prefix_name], scope_samples, scope_samples[:20000]]),
            "--out",
            "run.h5",
            "--json",
        )[1]
    )
    run = labrc.load_run("run.h5")
    ideal_reservoir = labrc.open_reservoir(
        "ideal", mode="elm", mask=run.mask, gamma=run.settings["gamma"], phi=0.7, kappa=1
    )
    assert np.abs(run.states + ideal_reservoir.run(run.inputs)).max() < 0.01
    assert summary["score"] == run.score == pytest.approx(labrc.analyze("run.h5").score)
    assert Path("run.png").exists() and cli("report", "run.h5")[0] == 0


def test_score_recording_invalid_trace_names_the_cause_and_leaves_no_file(cli, scope_samples):
    assert "whole waveform" in run_demux(cli, scope_samples[:-3000])[0]
    assert "both pilots" in run_demux(cli, scope_samples[::-1])[0]
    assert (
        "both pilots"
        in run_demux(cli, np.delete(np.tile(scope_samples, 2)[: scope_samples.size + 999], slice(30000, 30500)))[0]
    )
    assert "amplitude changed" in run_demux(cli, scope_samples * np.linspace(1, 0.7, scope_samples.size))[0]
    assert (
        "has a dropout of about"
        in run_demux(cli, np.where(np.arange(scope_samples.size) // 5000 == 6, 0, scope_samples))[0]
    )
    assert "omit --drive, --nodes and --start" in run_demux(cli, scope_samples, "--nodes", 20)[0]
    assert "waiting for a recording" in cli("run", "--resume", "plan.h5")[0]
    assert not list(Path().glob("runs/*"))
    with pytest.warns(UserWarning, match="clipped"):
        assert run_demux(cli, np.clip(scope_samples, -0.5, 0))[0] == 0


def test_demultiplex_given_start_needs_no_drive_correlation():
    states = np.random.default_rng(0).uniform(size=(5, 8))
    samples = np.concatenate([np.zeros(100), np.repeat(states, 20), np.zeros(30)])
    recovered_states = labrc.demultiplex(samples, 20e6, np.zeros((5, 8)), 1e-6, start=99.5 / 20e6)
    np.testing.assert_allclose(recovered_states, states, atol=0.06)
    with pytest.raises(labrc.InputError, match="not within the recording"):
        labrc.demultiplex(samples, 20e6, np.zeros((5, 8)), 1e-6, start=1.0)
