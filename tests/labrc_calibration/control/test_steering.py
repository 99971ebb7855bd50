import math

import numpy as np
import pytest

import labrc
from labrc_calibration.estimates import wrap_phase
from labrc_sim import Bench

from support.bench_states import INPUTS, compute_max_row_error
from support.fault_injection import run_with_random_faults
from support.nonideal_rigs import LIMITED_BIAS_AND_DRIVE, RANDOM_INPUTS


def test_trim_loss_beyond_laser_range_raises_keeps_power_and_recovers(steady_bench):
    plant = steady_bench.simulator.plant
    initial_power_mw = plant.power_mw
    steady_bench.simulator.inject("light_step", size=0.9)
    with pytest.raises(labrc.LimitError, match="90% of the light has been lost"):
        steady_bench.run(INPUTS)
    assert "light fell by" in steady_bench.observer.reasons[0]
    assert plant.power_mw == pytest.approx(initial_power_mw, rel=0.02)
    plant.transmission = 1.0
    assert compute_max_row_error(steady_bench.run(INPUTS)) < 0.012


def test_move_to_after_transient_loss_reaches_higher_kappa(steady_bench):
    plant = steady_bench.simulator.plant
    plant.transmission = 0.7
    steady_bench.run(INPUTS[:10])
    assert plant.kappa == pytest.approx(0.9, rel=0.01)
    plant.transmission = 1.0
    steady_bench.configure(kappa=0.99)
    steady_bench.run(INPUTS[:10])
    assert plant.kappa == pytest.approx(0.99, rel=0.01)


@pytest.mark.long
def test_trim_repeated_small_steps_gives_no_wrong_states():
    """With seed 304, every record loses another 1.5 % of the optical power, on an 8-bit digitiser."""
    assert run_with_random_faults(304)[0] in ("right", "refused")


@pytest.mark.parametrize("trim", [True, False])
@pytest.mark.long
@pytest.mark.calibrates
def test_trim_ten_hours_of_drift_holds_operating_point_only_if_enabled(trim):
    bench = Bench(version=1, drift_rad_per_h=0.1, hysteresis_v=0.4, power_drift_per_h=-0.01)
    with labrc.open_reservoir(bench=bench, trim=trim) as reservoir:
        plant, records = reservoir.simulator.plant, []
        initial_score = labrc.run_task("memory", reservoir).score
        reservoir.observer.taken = records.append
        fetch, phases_rad = reservoir.rig.digitizer.fetch, []
        # Read φ during the fetch, before trimming changes it.
        reservoir.rig.digitizer.fetch = lambda: phases_rad.append(plant.phi) or fetch()
        for _ in range(10):
            reservoir.simulator.clock.advance(hours=1)
            reservoir.run(np.zeros(10))
            phase_error_rad = wrap_phase(phases_rad[-1] - 0.4 * math.pi)
            assert records[-1].phase_error_rad == pytest.approx(phase_error_rad, abs=0.006)
            assert (abs(phase_error_rad) < 0.02 and abs(plant.kappa - 0.9) < 0.01) == trim
        assert (labrc.run_task("memory", reservoir).score == pytest.approx(initial_score, rel=0.05)) == trim


@pytest.mark.calibrates
@pytest.mark.long
def test_trim_drift_within_run_is_corrected_between_segments():
    with labrc.open_reservoir(bench=Bench(awg_points=40_000)) as reservoir:
        records, plant = [], reservoir.simulator.plant
        plant.bench = plant.bench.model_copy(
            update={"drift_rad_per_h": -10, "null_v": plant.bench.null_v - 29.3 * plant.elapsed_hours}
        )
        reservoir.observer.taken = records.append
        reservoir.run(np.zeros(2000))
    assert (
        records[-1].time_s - records[0].time_s > 15 and max(abs(record.phase_error_rad) for record in records) < 0.012
    )


@pytest.mark.calibrates
@pytest.mark.long
def test_check_reachable_limited_bias_and_drive_rejects_only_infeasible_settings():
    with labrc.open_reservoir(bench=Bench(**LIMITED_BIAS_AND_DRIVE), gamma=0.12) as reservoir:
        for phi in (-0.8, 1.39):  # The bias range is -0.83 to 1.41 rad.
            reservoir.configure(phi=phi, mode="elm")
            assert reservoir.run(RANDOM_INPUTS).shape == (300, 246)
        with pytest.raises(labrc.LimitError, match=r"φ = 1\.8 is out of reach.*min_v and max_v"):
            reservoir.configure(phi=1.8)
        reservoir.configure(phi=1.0, gamma=0.3)
        with pytest.raises(labrc.LimitError, match="beyond the generator's limit"):
            reservoir.run(RANDOM_INPUTS)
