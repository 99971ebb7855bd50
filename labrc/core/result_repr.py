"""The text and HTML representations of results."""

from collections.abc import Mapping
from html import escape

_MAX_FIELD_LENGTH = 400


def format_value(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} = {format_value(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(format_value, value))
    if shape := getattr(value, "shape", ()):
        return f"an array shaped {shape}"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


class ResultRepr:
    """A mixin that shows a result as a title and selected fields. A dataclass needs `repr=False` to use it."""

    def _format_title(self) -> str:
        raise NotImplementedError

    def _get_display_fields(self) -> Mapping[str, object]:
        raise NotImplementedError

    def __repr__(self) -> str:
        fields = self._format_fields()
        name_width = max(map(len, fields), default=0)
        return "\n".join([self._format_heading(), *(f"  {name:{name_width}}  {text}" for name, text in fields.items())])

    def _repr_html_(self) -> str:
        cell_style = 'style="text-align:left"'
        fields = self._format_fields().items()
        rows = "".join(
            f"<tr><th {cell_style}>{escape(name)}</th><td {cell_style}>{escape(text)}</td></tr>"
            for name, text in fields
        )
        heading = escape(self._format_heading())
        # The CSS classes stop a notebook from rendering text between dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><b>{heading}</b><table>{rows}</table></div>'

    def _format_heading(self) -> str:
        simulated_suffix = " [simulated]" if getattr(self, "simulated", False) else ""
        return f"{type(self).__name__}: {self._format_title()}{simulated_suffix}"

    def _format_fields(self) -> dict[str, str]:
        formatted_fields = {
            name: " ".join(format_value(value).split())
            for name, value in self._get_display_fields().items()
            if value is not None
        }
        return {
            name: text[:_MAX_FIELD_LENGTH] + "..." * (len(text) > _MAX_FIELD_LENGTH)
            for name, text in formatted_fields.items()
            if text
        }
