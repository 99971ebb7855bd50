"""Steps and dropouts within a record. benchmarks/fault_campaign.py injects the same faults at random."""

import math
import re

import pytest

import labrc
from labrc_sim import Bench

from support.bench_states import INPUTS, compute_max_row_error
from support.nonideal_rigs import HUM_AND_WANDER, RANDOM_INPUTS, SWING_V
from support.record_rejections import count_rejections


@pytest.mark.parametrize(
    ("fault", "options", "reason_pattern"),
    [
        ("phase_step", {"size": 0.05}, r"phase stepped by 0\.0[45]\d rad about 1[23]\d ms"),
        ("phase_step", {"size": -0.02, "at": 0.9}, "phase stepped"),
        ("phase_step", {"size": 0.3, "at": 0.002}, "phase stepped"),
        ("light_step", {"size": 0.1}, r"light fell by (9|10)\.\d%"),
        ("light_step", {"size": -0.2, "at": 0.2}, "light rose"),
        ("dropout", {"size": 0.9, "seconds": 50e-6}, "dropout"),
        ("dropout", {"size": 0.3, "seconds": 0.01, "at": 0.8}, "dropout"),
    ],
)
def test_stability_check_step_or_dropout_names_fault_and_retries(steady_bench, fault, options, reason_pattern):
    steady_bench.simulator.inject(fault, **options)
    states = steady_bench.run(INPUTS)
    assert re.search(reason_pattern, steady_bench.observer.reasons[0])
    assert compute_max_row_error(states) < 0.012


def test_stability_check_persistent_dropout_without_trim_raises_record_error(steady_bench):
    steady_bench.configure(trim=False)
    steady_bench.simulator.inject("dropout", times=math.inf)
    with pytest.raises(labrc.RecordError, match=r"dropout.*tried 4 times"):
        steady_bench.run(INPUTS)


def test_stability_check_dropout_in_first_pilot_without_trim_rejects_one_record(steady_bench):
    steady_bench.configure(trim=False)
    steady_bench.simulator.inject("dropout", size=0.3, seconds=2e-3, at=0.0)
    assert compute_max_row_error(steady_bench.run(INPUTS)) < 0.012 and len(steady_bench.observer.reasons) == 1


@pytest.mark.calibrates
@pytest.mark.long
def test_stability_check_fault_free_bench_rejects_no_record():
    accepted_count, reasons = count_rejections(102, run_count=4)
    assert accepted_count >= 6 and reasons == []


@pytest.mark.calibrates
@pytest.mark.long
def test_check_stability_with_wander_accepts_records_and_rejects_step():
    class RejectionObserver(labrc.Observer):
        def rejected(self, record, reason):
            reasons.append(reason)

    reasons = []
    with labrc.open_reservoir(bench=Bench(**HUM_AND_WANDER), phi="0.07pi", observer=RejectionObserver()) as reservoir:
        assert reservoir.calibration.phase_wander_rad.value == pytest.approx(0.007, rel=0.4)
        assert reservoir.calibration.hum_v[0] == pytest.approx(0.015 * SWING_V, rel=0.05)
        for _ in range(4):
            reservoir.run(RANDOM_INPUTS)
        assert not [reason for reason in reasons if "does not hold" not in reason]
        reservoir.simulator.inject("phase_step", size=0.05)
        reservoir.run(RANDOM_INPUTS)
        assert any("ms into the record" in reason for reason in reasons)
