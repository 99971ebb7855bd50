"""Comparison of each numerical claim in the paper's text with labrc's value. Each claim states its tolerance."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple


class Claim(NamedTuple):
    """One row of claims.csv. The field names are its column headers."""

    figure: str
    claim: str
    paper: str
    ours: str
    verdict: str


def _make_claim(figure: str, text: str, paper_value: str, reproduced_value: str, agrees: bool) -> Claim:
    return Claim(figure, text, paper_value, reproduced_value, "agrees" if agrees else "DISAGREES")


def check_claims(table: Any, bench_noise: dict[str, float]) -> list[Claim]:
    """Return the verdict on each claim, from the summary `table`.

    `bench_noise` has the bench's SNR per sample (`snr_db`) and its gain from averaging ten shots (`gain_db`).
    """

    def get_curve(figure: str, series: str, condition: str) -> Any:
        is_selected = (table.figure == figure) & (table.series == series) & table.condition.str.fullmatch(condition)
        return table[is_selected].set_index("x")["mean"].sort_index()

    claims = [
        *_check_memory_claims(get_curve, bench_noise),
        *_check_mackey_glass_claims(get_curve),
        *_check_channel_claims(get_curve),
    ]
    for name in ("leukemia", "dlbcl"):
        noise_free = get_curve("6", name, "noise-free")
        if noise_free.empty:
            claims.append(Claim("6", f"{name}: success above 400 nodes", "> 95 %", "", "no data"))
            continue
        noise_free = noise_free.loc[500:]
        noisy_curve = get_curve("6", name, "40 dB").loc[500:]
        claims.append(
            _make_claim(
                "6",
                f"{name}: mean success above 400 nodes",
                "> 95 %",
                f"{noise_free.mean():.1%}",
                noise_free.mean() > 0.95,
            )
        )
        loss = noise_free.mean() - noisy_curve.mean()
        claims.append(
            _make_claim(
                "6",
                f"{name}: loss there at 40 dB (within 2 points)",
                "negligible",
                f"{100 * loss:+.1f} points",
                loss < 0.02,
            )
        )
    return claims


def _check_memory_claims(get_curve: Any, bench_noise: dict[str, float]) -> Iterator[Claim]:
    def check_capacity(text: str, series: str, condition: str, paper_value: float) -> Claim:
        reproduced_value = float(get_curve("3", series, condition).get(0, math.nan))
        return _make_claim(
            "3",
            f"{text} (within 10 %)",
            f"{paper_value:g}",
            f"{reproduced_value:.1f}",
            abs(reproduced_value / paper_value - 1) <= 0.1,
        )

    for condition, paper_value in (("noise-free", 12), ("40 dB", 8.5), ("24 dB", 6)):
        yield check_capacity(f"ESN capacity, {condition}", "ESN", condition, paper_value)
    yield check_capacity("ESN capacity on the bench, one shot", "ESN", "bench, 1 shot", 6)
    yield check_capacity("ESN capacity on the bench, averaged", "ESN", "bench, . shots", 8.5)
    for phase_label in ("0.1pi", "0.6pi"):
        for condition, paper_value in (("noise-free", 20), ("24 dB", 13)):
            yield check_capacity(
                f"ESN capacity at φ = {phase_label}, {condition}", f"ESN φ={phase_label}", condition, paper_value
            )
    for input_count in (3, 6, 12):
        yield check_capacity(
            f"ELM capacity with d = {input_count}, 24 dB", f"ELM d={input_count}", "24 dB", input_count
        )
    snr_db = bench_noise["snr_db"]
    gain_db = bench_noise["gain_db"]
    yield _make_claim(
        "3",
        "SNR of one shot (within 2 dB; a virtual bench is built to it)",
        "24 dB",
        f"{snr_db:.1f} dB",
        abs(snr_db - 24) < 2,
    )
    yield _make_claim("3", "Gain from ten averages (within 2 dB)", "16 dB", f"{gain_db:.1f} dB", abs(gain_db - 16) < 2)


def _check_mackey_glass_claims(get_curve: Any) -> Iterator[Claim]:
    noisy_condition = "40 dB, 7 bits"
    for condition in ("noise-free", noisy_condition):
        best_gamma = get_curve("4a", "ESN", condition).idxmin()
        yield _make_claim(
            "4", f"Best γ for the ESN, {condition} (0.2 to 0.5)", "0.3", f"{best_gamma:g}", 0.2 <= best_gamma <= 0.5
        )
        elm_curve = get_curve("4a", "ELM d=6", condition)
        error_ratio = 10 ** (elm_curve[1] - elm_curve.min())
        yield _make_claim(
            "4",
            f"ELM d = 6 at γ = 1 over its best error, {condition} (under 2×)",
            "near 1×",
            f"{error_ratio:.1f}×",
            error_ratio < 2,
        )
    esn_curve, elm_d3, elm_d6 = (get_curve("4b", series, "noise-free") for series in ("ESN", "ELM d=3", "ELM d=6"))
    nmse_ratio = 10 ** (elm_d3.iloc[-1] - elm_d6.iloc[-1])
    yield _make_claim(
        "4",
        "An ELM needs d ≥ 6: error with 3 over that with 6 (above 10×)",
        "much larger",
        f"{nmse_ratio:.0f}×",
        nmse_ratio > 10,
    )
    nmse_ratio = 10 ** (esn_curve.iloc[0] - esn_curve.iloc[-1])
    yield _make_claim(
        "4",
        "ESN error with fewest nodes over that with most (above 10×)",
        "much larger",
        f"{nmse_ratio:.0f}×",
        nmse_ratio > 10,
    )
    nmse_ratio = 10 ** (
        get_curve("4b", "ELM d=6", noisy_condition).iloc[-1] - get_curve("4b", "ESN", noisy_condition).iloc[-1]
    )
    yield _make_claim(
        "4", "With noise, error of the ELM (d = 6) over the ESN's", "< 1×", f"{nmse_ratio:.2f}×", nmse_ratio < 1
    )


def _check_channel_claims(get_curve: Any) -> Iterator[Claim]:
    esn_curve = get_curve("5", "ESN", "40 dB")
    elm_curve = get_curve("5", "ELM d=7", "40 dB")
    yield _make_claim(
        "5",
        "The ESN errs less than the ELM",
        "at every SNR",
        f"at {(esn_curve < elm_curve).sum()} of {len(esn_curve)}",
        (esn_curve < elm_curve).all(),
    )
    error_rates = {
        input_count: get_curve("5 inputs", f"ELM d={input_count}", "40 dB")[28] for input_count in (3, 5, 6, 9)
    } | {7: elm_curve[28]}
    rates_text = ", ".join(
        f"d={input_count}: {error_rate:.1e}" for input_count, error_rate in sorted(error_rates.items())
    )
    yield _make_claim(
        "5",
        "At 28 dB an ELM is best with d ≥ 7",
        "d ≥ 7",
        rates_text,
        min(error_rates, key=error_rates.__getitem__) >= 7,
    )
    error_ratio = error_rates[5] / max(error_rates[7], 1e-5)
    yield _make_claim(
        "5",
        "d < 6 is too little: errors with 5 over those with 7 (above 3×)",
        "much larger",
        f"{error_ratio:.1f}×",
        error_ratio > 3,
    )
