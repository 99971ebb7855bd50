"""Formatting of axis labels, error bar captions and user text."""

from collections.abc import Sequence

from labrc.config.option_registry import get_all_options


def format_axis_label(name: str) -> str:
    """Return the symbol and unit of the option `name`. Any other name, such as a knob's, is returned unchanged."""
    option = get_all_options().get(name)
    if option is None:
        return name
    metadata = option.metadata
    symbol = metadata.axis or metadata.symbol or name.removesuffix(f"_{metadata.unit.lower()}").replace("_", " ")
    return f"{symbol} ({metadata.unit})" if metadata.unit else symbol


def describe_error_bars(score_counts: Sequence[int], seeded_components: Sequence[str]) -> str:
    """Return the caption of error bars. `score_counts` has the number of scores in each bar."""
    count_text = (
        f"{min(score_counts)} to {max(score_counts)}" if min(score_counts) < max(score_counts) else str(score_counts[0])
    )
    seeded_text = " and ".join(filter(None, [", ".join(seeded_components[:-1]), *seeded_components[-1:]]))
    return (
        f"mean ± s.d. of {count_text} seeds for {seeded_text}"
        if seeded_text
        else f"{count_text} seeds, which change nothing here"
    )


def escape_mathtext(text: str) -> str:
    """Escape the dollar signs in `text`, which matplotlib would otherwise parse as mathtext delimiters."""
    return text.replace("$", r"\$")
