"""Online readouts track a channel whose gain decays, and a readout that was trained once does not."""

import numpy as np

import labrc
from labrc.learning.metrics import SYMBOLS, symbol_error_rate
from labrc.tasks.channel import transmit

rng = np.random.default_rng(0)
symbols = rng.choice(SYMBOLS, 30_000)
received = transmit(symbols, snr_db=28, rng=rng, gain=np.linspace(1, 0.55, symbols.size))
targets = np.roll(symbols, 2)

with labrc.open_reservoir("ideal", nodes=100, gamma=0.1, phi="0.1pi", snr_db=60) as reservoir:  # or "lab.toml"
    states = reservoir.run(received)

predictions = {
    "trained once": labrc.fit_readout(states[100:3000], targets[100:3000]).predict(states),
    "recursive least squares": labrc.RecursiveLeastSquares(forgetting=0.999).update(states, targets),
    "delta rule": labrc.DeltaRule(rate=0.5).update(states, targets),
}
final_rows = slice(-5000, None)
errors = {name: symbol_error_rate(targets[final_rows], values[final_rows]) for name, values in predictions.items()}
for name, rate in errors.items():
    print(f"{name}: symbol error rate {rate:.4f} over the last 5000 symbols [simulated]")
