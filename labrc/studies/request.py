"""The arguments of a study, before the options of a point or trial are added."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from labrc.backends.factory import RigOrReservoir, get_explicit_settings, get_rig_name
from labrc.config.experiment import Experiment
from labrc.config.option_registry import select_file_options
from labrc.core.errors import InputError
from labrc.core.labels import Labels
from labrc.core.provenance import Provenance, build_origin
from labrc.core.training_record import omit_training_record
from labrc.storage.data_files import compute_digest
from labrc.tasks import get_task_class

Axes = Mapping[str, Sequence[object]]


@dataclass(frozen=True)
class Request:
    """A task, a rig and unparsed options.

    The options are kept as given, because a task's defaults depend on the options that are added later.
    """

    task: str
    rig: RigOrReservoir
    options: Mapping[str, object]
    labels: Labels = field(default_factory=Labels)

    def build_origin(self, provenance: Provenance) -> Provenance:
        return build_origin(self.rig_label, provenance, self.labels)

    def parse_experiment(self, changes: Mapping[str, object] | None = None) -> Experiment:
        return Experiment.parse(self.task, self.rig, {**self.options, **(changes or {})})

    @property
    def rig_label(self) -> str:
        return self.rig if isinstance(self.rig, str) else get_rig_name(self.rig)

    @property
    def explicit_options(self) -> dict[str, object]:
        return {**get_explicit_settings(self.rig), **self.options}

    def to_journal_request(self, axes: Axes) -> dict[str, object]:
        """Return the values that must match for a study to resume.

        A rig file is identified by its name only, so that an address in it can be corrected.
        """
        # The mask determines its training record, and release 0.2.0 did not store the record.
        options = omit_training_record(self.explicit_options)
        data_digests = self.compute_data_digests(axes)
        return {
            "task": get_task_class(self.task).name,
            "rig": self.rig_label,
            "options": options,
            "files": data_digests,
        }

    def compute_data_digests(self, axes: Axes) -> dict[str, str]:
        """Return the digest of each data file in the options or in `axes`, by its path."""
        options = self.explicit_options
        file_paths = [options[option_name] for option_name in select_file_options(options)]
        file_paths += [path for option_name in select_file_options(axes) for path in axes[option_name]]
        file_paths = [path for path in file_paths if isinstance(path, str | Path)]
        return {str(path): compute_digest(Path(str(path))) for path in file_paths if Path(str(path)).exists()}


def check_data_unchanged(data_digests: Mapping[str, str]) -> None:
    """Raise InputError if a file no longer matches its entry in `data_digests`."""
    for path, digest in data_digests.items():
        if compute_digest(Path(path)) != digest:
            raise InputError(f"{path} was changed while the study was running. Restore it, and repeat the command")
