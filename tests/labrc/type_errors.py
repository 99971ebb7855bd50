"""mypy must report each mistake here.

It also fails on an unused `type: ignore`, so a missed mistake fails the check.
"""

import labrc

labrc.open_resevoir()  # type: ignore[attr-defined]
labrc.open_reservoir(kapa="x")  # type: ignore[call-overload]
labrc.open_reservoir(kappa="x")  # type: ignore[call-overload]
labrc.open_reservoir().rnu()  # type: ignore[attr-defined]
labrc.run_task("predict", column="x")  # type: ignore[call-arg]

with labrc.open_reservoir("virtual", kappa=0.9, phi="0.4pi") as reservoir:
    reservoir.configure(kapa=1)  # type: ignore[call-arg]
    reservoir.simulator.clock.now()
    score: float = labrc.run_task("memory", reservoir, ridge="auto").score

shape = labrc.load_run("run.h5").states.shape
kappa: float = labrc.open_reservoir("ideal").settings.kappa
