"""The command `labrc panel`."""

from labrc.cli.options import BenchRig, add_declared_options
from labrc.cli.parsed_options import ParsedOptions


@add_declared_options("panel")
def open_panel(options: ParsedOptions, rig: BenchRig = "virtual") -> None:
    """Monitor and control a bench live, in a window."""
    from labrc.backends.factory import get_bench_class, parse_settings
    from labrc.backends.settings import BenchSettings
    from labrc.core.errors import InputError
    from labrc.core.extras import import_extra

    get_bench_class(rig)  # raises InputError for a backend without instruments
    settings = parse_settings(rig, options)
    assert isinstance(settings, BenchSettings)
    if settings.node != "modulator":
        raise InputError('the panel controls κ and φ, and a rig with node = "other" has neither')
    import_extra("PySide6.QtWidgets", "panel")
    import_extra("pyqtgraph", "panel")
    from labrc.panel.window import show_panel

    show_panel(rig, settings)
