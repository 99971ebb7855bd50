"""The command `labrc calibrate`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labrc.cli.console import display_progress, print_json, print_result
from labrc.cli.figures import FigureWidth, reserve_figure
from labrc.cli.options import BenchRig, JsonFlag, add_declared_options
from labrc.cli.parsed_options import ParsedOptions

if TYPE_CHECKING:
    from labrc.backends.twin.refinement import RefinedTwin
    from labrc.core.settings import LoopSettings
    from labrc_calibration import Calibration, Estimate
    from labrc_calibration.results.base import BaseCalibration
    from labrc_drivers import Rig


@add_declared_options("calibration")
def calibrate_rig(
    options: ParsedOptions,
    rig: BenchRig = "virtual",
    out: Annotated[Path | None, typer.Option(help="The calibration figure. Default: a new PNG in ./runs.")] = None,
    twin: Annotated[Path | None, typer.Option(help="Also write a bench file that models this rig.")] = None,
    width: FigureWidth = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a full calibration of a rig, and save it with a figure of the measurements."""
    import labrc_calibration
    from labrc.backends.calibration_store import check_calibrations_can_be_saved, save_calibration
    from labrc.backends.factory import get_bench_class, parse_settings
    from labrc.backends.settings import BenchSettings
    from labrc.core.errors import InputError
    from labrc.core.files import make_unique_path, reserve_outputs, write_text

    out = out or make_unique_path("calibration", ".png")
    output_paths = [twin] if twin else []
    backend_class = get_bench_class(rig)
    settings = parse_settings(rig, options)
    assert isinstance(settings, BenchSettings)
    if twin and settings.node != "modulator":
        raise InputError('a twin needs a model of the node, and labrc has none for node = "other"')
    check_calibrations_can_be_saved()
    with reserve_figure(out, width) as save_result_figure, reserve_outputs(*output_paths):
        with display_progress() as progress, backend_class.connect(rig, settings) as connected_rig:
            start_s = connected_rig.clock.now()
            survey = labrc_calibration.calibrate(connected_rig, announce=progress)
            duration_s = connected_rig.clock.now() - start_s
            calibration = survey.calibration
            path = save_calibration(calibration)
            settings = settings.with_changes({"mode": calibration.modes[0]}, "a calibration")
            estimates = _collect_estimates(calibration, connected_rig, settings)
            if twin:
                refined_twin = _fit_twin(connected_rig, calibration, settings)
                write_text(twin, "# A model of a calibrated rig.\n" + refined_twin.bench.to_toml())
        output_paths = save_result_figure(survey) + output_paths
    if as_json:
        estimate_fields = {name: {"value": value, "error": error} for name, (value, error) in estimates.items()}
        twin_fields = (
            {"twin_explained": refined_twin.explained, "twin_repeatable": refined_twin.repeatable} if twin else {}
        )
        metadata = {"modes": calibration.modes, "unmeasured": calibration.unmeasured, "given": calibration.given}
        print_json(
            estimate_fields
            | twin_fields
            | metadata
            | {"simulated": calibration.simulated, "file": str(path), "figure": str(out)}
        )
        return
    print_result(f"Calibrated in {duration_s:.0f} s", calibration.simulated)
    for name, (value, error) in estimates.items():
        digit_count = 2 + max(math.floor(math.log10(abs(value) / error)), 0) if value and error else 6
        print(f"  {name:<26}{value:>14.{min(digit_count, 9)}g}" + (f" ± {error:.2g}" if error else ""))
    for label, parameter_names in (
        ("Taken from the rig file", calibration.given),
        ("Not measurable here", calibration.unmeasured),
    ):
        if parameter_names:
            print(f"{label}: {', '.join(parameter_names)}")
    if len(calibration.modes) == 1:
        print(f"This rig runs only with --mode {calibration.modes[0]}")
    if twin:
        print(
            f"The twin explains {refined_twin.explained:.1%} of a fresh record; "
            f"noise allows about {refined_twin.repeatable:.0%}"
        )
    print("saved " + ", ".join(map(str, [path, *output_paths])))


def _fit_twin(rig: "Rig", calibration: "Calibration", settings: "LoopSettings") -> "RefinedTwin":
    from labrc.backends.base import OpenOptions
    from labrc.backends.bench.hardware import HardwareReservoir
    from labrc.backends.bench.planning import find_nearest_feasible_options
    from labrc.backends.settings import BenchSettings
    from labrc.backends.twin.refinement import refine_twin

    twin_settings = BenchSettings.parse(BenchSettings.select_options(settings.get_explicit_values()), "a twin")
    with HardwareReservoir(twin_settings, OpenOptions(rig, is_idle=True, calibration=calibration)) as reservoir:
        reservoir.configure(**find_nearest_feasible_options(twin_settings, reservoir.steering))
        return refine_twin(reservoir)


def _collect_estimates(calibration: "BaseCalibration", rig: "Rig", settings: "LoopSettings") -> dict[str, "Estimate"]:
    from labrc.backends.bench.planning import compute_max_node_count, compute_playable_theta_s
    from labrc_calibration import Calibration, Estimate

    recorder = calibration.recorder(rig)
    if "nodes" not in settings.model_fields_set:
        settings = settings.with_changes(
            {"nodes": min(settings.nodes, compute_max_node_count(recorder))}, "a calibration"
        )
    theta_s = compute_playable_theta_s(settings, recorder)
    estimates = calibration.get_estimates() | {"nodes": Estimate(settings.nodes, 0), "theta_s": Estimate(theta_s, 0)}
    if "delay_s" in estimates:
        delay_nodes = calibration.delay_s.scaled(1 / theta_s)
        estimates["mismatch"] = Estimate(delay_nodes.value - settings.nodes, delay_nodes.error)
    if "switch" in rig.instruments:
        estimates["closed_state"] = Estimate(calibration.closed_state, 0)
    if not isinstance(calibration, Calibration):
        return estimates
    if "kappa_per_mw" in estimates:
        estimates["max_kappa"] = calibration.kappa_per_mw.scaled(
            rig.light.get_power_limits_mw()[1] - calibration.laser_offset_mw.value
        )
    elif "delay_s" in estimates:
        estimates["kappa_now"] = calibration.kappa_per_mw.scaled(rig.light.commanded_mw)
    signs = {"amplifier_sign": calibration.amplifier_sign, "rf_polarity": calibration.rf_polarity}
    return estimates | ({name: Estimate(sign, 0) for name, sign in signs.items()} if rig.controls_role("bias") else {})
