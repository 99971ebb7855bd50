"""The search space and the start points of `tune` on a delay loop."""

import math

from labrc.core.options import SearchRange, SearchSpace
from labrc.core.settings import LoopSettings

_MIN_KAPPA_FRACTION = 0.3  # The range of κ starts at this fraction of its upper limit.
_TRIM_MARGIN = 0.01
_POWER_LOSS_MARGIN = 0.12  # This lets trimming compensate for a 10 % loss of optical power.
_THRESHOLD_KAPPA = 1.0


def compute_kappa_search_range(min_kappa: float, max_kappa: float) -> tuple[float, float]:
    """Return the range of κ to search on a rig that reaches `min_kappa` to `max_kappa`.

    The upper limit leaves a margin for power loss, unless that would exclude the threshold, where memory is longest.
    """
    max_kappa_with_margin = max((1 - _POWER_LOSS_MARGIN) * max_kappa, _THRESHOLD_KAPPA)
    return (1 + _TRIM_MARGIN) * min_kappa, min(max_kappa_with_margin, (1 - _TRIM_MARGIN) * max_kappa)


def narrow_search_space(
    space: SearchSpace, settings: LoopSettings, min_kappa: float = 0.0, max_kappa: float = math.inf
) -> SearchSpace:
    """Return `space` with κ limited to the given range, and the mismatch to the length of one input."""
    space = dict(space)
    kappa_range = space["kappa"]
    mismatch_range = space["mismatch"]
    assert isinstance(kappa_range, SearchRange) and isinstance(mismatch_range, SearchRange)
    upper_kappa = min(max_kappa, kappa_range.high)
    space["kappa"] = SearchRange(max(min_kappa, _MIN_KAPPA_FRACTION * upper_kappa), max(upper_kappa, min_kappa))
    space["mismatch"] = SearchRange(mismatch_range.low, settings.nodes, log=True)
    if settings.mode != "esn" or settings.theta is not None:
        del space["mismatch"]
    return space


def get_loop_search_starts() -> list[dict[str, float | str]]:
    """Return points at both quadratures, where memory peaks just below threshold. A random search rarely finds them."""
    start_points: list[dict[str, float | str]] = []
    for kappa, gamma in ((0.98, 0.08), (0.8, 0.3)):
        for quadrature_rad in (math.pi / 4, 3 * math.pi / 4):
            for mismatch in (1.0, 7.0):
                start_point = {"kappa": kappa, "phi": quadrature_rad - kappa / 2, "gamma": gamma, "mismatch": mismatch}
                start_points.append({**start_point, "bias_scale": 0.3, "mask": "binary"})
    return start_points
