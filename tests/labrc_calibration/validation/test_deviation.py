import pytest

import labrc

from support.bench_states import INPUTS


@pytest.mark.parametrize(("fault", "size"), [("phase_step", 0.05), ("light_step", 0.1)])
@pytest.mark.parametrize("after", [0, 1])
def test_step_detector_persistent_step_without_trim_raises_record_error(fault, size, after):
    with labrc.open_reservoir("virtual", trim=False, repeats=2, nodes=50) as reservoir:
        reservoir.simulator.inject(fault, size=size, after=after)
        with pytest.raises(labrc.RecordError, match=r"stepped by .* not corrected with trim=False"):
            reservoir.run(INPUTS[:300])
