"""The summary figure that is saved beside every run."""

from functools import partial
from typing import Any

import numpy as np

from labrc.core.settings import LoopSettings
from labrc.plots.free_run import build_free_run_panels
from labrc.plots.layout import Layout
from labrc.plots.predictions import PLOTTED_INPUT_COUNT, build_prediction_panels, draw_diverging_image
from labrc.storage.run import Run

_PLOTTED_NODE_COUNT = 20


def build_run_layout(run: Run) -> Layout:
    if run.result.free_run:
        detail_panels = build_free_run_panels(run)
    elif run.activity:
        detail_panels = [partial(draw_function, run) for draw_function in (draw_states, draw_trace, draw_raster)]
    else:
        draw_last_panel = draw_operating_point if _has_modulator(run) else draw_state_values
        detail_panels = [partial(draw_function, run) for draw_function in (draw_states, draw_trace, draw_last_panel)]
    panels = build_prediction_panels(run) + detail_panels
    return Layout(run.headline(), panels, 2 if len(panels) <= 4 else 3, run.simulated, run.origins)


def _has_modulator(run: Run) -> bool:
    return isinstance(run.experiment.settings, LoopSettings) and "kappa" in run.settings


def _get_state_label(run: Run) -> str:
    if _has_modulator(run):
        return "state (rad)"
    return "state (V)" if run.settings.get("node") == "other" else "state"


def draw_states(run: Run, axes: Any) -> None:
    states = run.states[run.problem.first_test_input :][:PLOTTED_INPUT_COUNT]
    draw_diverging_image(axes, (states - states.mean(axis=0)).T, _get_state_label(run))
    axes.set(title="States, less each node's mean", xlabel="test input n", ylabel="node")


def draw_trace(run: Run, axes: Any) -> None:
    assert run.states is not None
    segment_record = next(run.takes(), None)
    input_index = min(run.problem.split[0], segment_record.inputs - 1) if segment_record else run.problem.split[0]
    states = run.states[input_index, :_PLOTTED_NODE_COUNT]
    if segment_record:
        node_positions, signal = segment_record.get_node_samples(input_index, states.size)
        draw_slots(axes, signal, node_positions[0], segment_record.samples_per_node, states)
    else:
        draw_slots(axes, np.empty(0), 0, 1, states)
    axes.set(
        title=f"{'Trace and node slots' if segment_record else 'First nodes'}, input {input_index}",
        ylabel=_get_state_label(run),
    )


def draw_slots(axes: Any, samples: np.ndarray, first_node: float, samples_per_node: float, states: np.ndarray) -> None:
    if samples.size:
        axes.plot(
            first_node + np.arange(samples.size) / samples_per_node,
            samples,
            ".-",
            linewidth=0.5,
            markersize=2,
            label="samples",
        )
        axes.vlines(
            range(states.size + 1), 0, 1, transform=axes.get_xaxis_transform(), color="0.85", linewidth=0.6, zorder=0
        )
    axes.plot(np.arange(1, states.size + 1), states, "o", color="C1", markersize=4, label="states")
    axes.legend()
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="time / θ")


def draw_operating_point(run: Run, axes: Any) -> None:
    from labrc_calibration.control.operating_point import OperatingPoint

    settings = run.settings
    kappa = settings["kappa"]
    rest_phase = settings["phi"] + OperatingPoint(kappa, settings["phi"], settings["mode"] == "esn").rest()
    phases = rest_phase + np.linspace(-0.5, 0.5, 200) * np.pi
    weights = settings["gamma"] * run.mask
    weights[:, -1] *= settings["bias_scale"]
    drive_std = (run.inputs[:200] @ weights[:, :-1].T + weights[:, -1]).std()
    axes.axvspan(
        (rest_phase - drive_std) / np.pi, (rest_phase + drive_std) / np.pi, color="C1", alpha=0.15, label="drive, ±1 σ"
    )
    axes.plot(phases / np.pi, kappa * np.sin(phases) ** 2)
    axes.plot(rest_phase / np.pi, kappa * np.sin(rest_phase) ** 2, "o", label="at rest")
    axes.legend()
    title = (
        f"{settings['mode'].upper()}: κ = {kappa:.3g}, φ = {settings['phi'] / np.pi:.3g}π, γ = {settings['gamma']:.3g}"
    )
    axes.set(title=title, xlabel="modulator phase / π", ylabel="κ sin² (rad)")


def draw_raster(run: Run, axes: Any) -> None:
    activity = run.provenance["activity"]
    times_ms = np.array(activity["spike_times_ms"])
    neuron_indices = np.array(activity["spike_neurons"])
    is_inhibitory = np.isin(neuron_indices, activity["inhibitory"])
    for is_selected, label in ((~is_inhibitory, "excitatory"), (is_inhibitory, "inhibitory")):
        axes.plot(times_ms[is_selected], neuron_indices[is_selected], "|", markersize=2, label=label)
    axes.legend(markerscale=4)
    title = f"First spikes; {activity['condition']}, mean {activity['mean_rate_hz']:.3g} Hz"
    axes.set(title=title, xlabel="time (ms)", ylabel="neuron")


def draw_state_values(run: Run, axes: Any) -> None:
    assert run.states is not None
    axes.hist(run.states[run.problem.first_test_input :][:1000].ravel(), bins=80)
    axes.set(title="How much of its range the reservoir uses", xlabel=_get_state_label(run), ylabel="count")
