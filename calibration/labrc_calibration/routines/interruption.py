"""Ctrl-C during a routine turns laser and generator off, even if the program continues, as in a notebook."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast


def disable_outputs_on_interrupt[Routine: Callable[..., object]](routine: Routine) -> Routine:
    """Decorate `routine`, whose first parameter must be `recorder` or `steering`."""

    @wraps(routine)
    def run_guarded(*args: Any, **kwargs: Any) -> object:
        rig_holder = args[0] if args else kwargs.get("recorder") or kwargs["steering"]
        with rig_holder.rig.mark_in_use():
            return routine(*args, **kwargs)

    return cast(Routine, run_guarded)
