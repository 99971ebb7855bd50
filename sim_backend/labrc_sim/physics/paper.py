"""The delay τ and response time T of the rig in Ortín et al. (2015)."""

PAPER_DELAY_S = 247.2e-6
PAPER_RESPONSE_S = 240e-9
