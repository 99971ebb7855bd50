"""The typed description of an experiment.

Keywords, flags and files are parsed into it, and runs execute and store it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from labrc.backends.base import get_fixed_options
from labrc.backends.factory import RigOrReservoir, add_implied_options, get_knob_names, get_rig_name, get_settings_class
from labrc.core.limits import check_run_size
from labrc.core.options import reject_unknown_options
from labrc.core.problem import Problem
from labrc.core.settings import SEEDED_COMPONENTS, Settings
from labrc.core.training_record import omit_training_record
from labrc.core.unverified_path import refuse_unverified_paths
from labrc.learning.readouts.estimators import make_estimator
from labrc.learning.training import Training
from labrc.tasks import get_task_class
from labrc.tasks.held_out import build_problem
from labrc.tasks.task import Task


@dataclass(frozen=True)
class Experiment:
    rig: str  # a backend's name, or a rig file's path
    settings: Settings
    task: Task
    training: Training

    @classmethod
    def parse(cls, task: str, rig: RigOrReservoir, options: Mapping[str, object]) -> Self:
        """Validate `options` without opening anything.

        A setting comes from `options`, or else from an open reservoir's explicit settings, or else from the task's
        defaults.
        """
        refuse_unverified_paths(options)
        task_type = get_task_class(task)
        settings_type = get_settings_class(rig)
        owner_name = f"{task_type.name} on {get_rig_name(rig)}"
        options = add_implied_options(rig, options, [*task_type.model_fields, *Training.model_fields])
        reject_unknown_options(
            options,
            [*settings_type.model_fields, *get_knob_names(rig), *task_type.model_fields, *Training.model_fields],
            owner_name,
        )
        explicit_settings = settings_type.parse(settings_type.select_options(options), owner_name)

        training_options = Training.parse(Training.select_options(options), owner_name)
        task_options = task_type.select_options(options)
        if not training_options.is_linear:
            task_options = {**task_type.get_estimator_options(), **task_options}
        parsed_task = task_type.parse(task_options, owner_name)
        parsed_task.check_training(training_options.is_linear)
        if not training_options.is_linear:
            # Raises an error if the readout does not support the task.
            make_estimator(training_options.readout, task_type.resolve_metric(task_options))
        parsed_task.check_size(explicit_settings.nodes)

        defaults = {
            **explicit_settings.filter_task_defaults(parsed_task.get_default_settings(explicit_settings.mode)),
            **explicit_settings.filter_loop_defaults(parsed_task.closed_loop_settings),
        }
        return cls(
            get_rig_name(rig),
            settings_type.parse({**defaults, **explicit_settings.get_explicit_values()}, owner_name),
            parsed_task,
            training_options,
        )

    def to_stored_options(self) -> dict[str, object]:
        """Return every option except the large `trained_on`, as JSON values."""
        settings = omit_training_record(self.settings.to_stored())
        return settings | self.task.model_dump(mode="json") | self.training.model_dump(mode="json")

    def get_seeded_components(self) -> list[str]:
        """Return which of "mask", "data" and "noise" depend on their seeds."""
        components = self.settings.get_seeded_components() | ({"data"} if self.task.uses_seed else set())
        return [component for component in SEEDED_COMPONENTS if component in components]

    def to_options(self) -> dict[str, object]:
        """Return options from which `parse` recreates this experiment.

        Defaults are omitted, so most of the options also apply to other backends and tasks.
        """
        settings = self.settings
        common_names = {"nodes", "mode", "kappa", "phi", "gamma", "bias_scale", "seed"}
        pinned_names = {*common_names, *self.task.get_default_settings(settings.mode), *self.task.closed_loop_settings}
        fixed_settings = get_fixed_options(type(settings), settings.get_explicit_values())
        pinned_names |= fixed_settings.keys() - {"bench"}  # a virtual bench's snr_db of None is not its default
        options = {}
        for component in (settings, self.task, self.training):
            for name, value in component.get_explicit_values().items():
                declaration = component.get_declarations()[name]
                is_default = not hasattr(value, "shape") and value == declaration.field.default
                if not declaration.metadata.is_implied and (name in pinned_names or not is_default):
                    options[name] = value
        return options

    def build_problem(self) -> Problem:
        """Generate or read the task's data. The test rows exclude any that a trained mask has learned."""
        problem = build_problem(self.task, self.settings)
        check_run_size(len(problem.inputs), problem.inputs.shape[1], self.settings.nodes)
        return problem
