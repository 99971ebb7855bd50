"""Tasks generate or read inputs and targets. They are independent of the reservoir."""

from labrc.core.options import suggest_name
from labrc.tasks.channel import Channel
from labrc.tasks.classify import Classify
from labrc.tasks.forecast import Lorenz, MackeyGlass
from labrc.tasks.memory import Memory
from labrc.tasks.narma import Narma10
from labrc.tasks.patterns import Parity, Waveforms
from labrc.tasks.predict import Predict, Series
from labrc.tasks.sequences import ClassifySequences
from labrc.tasks.task import Task
from labrc_drivers import InputError

_GENERATED_TASKS = (Memory, MackeyGlass, Channel, Narma10, Lorenz, Parity, Waveforms)
_DATA_TASKS = (Predict, Series, Classify, ClassifySequences)
TASKS: dict[str, type[Task]] = {task.name: task for task in (*_GENERATED_TASKS, *_DATA_TASKS)}


def get_task_class(name: str) -> type[Task]:
    normalized_name = name.lower().replace("_", "-")
    if normalized_name not in TASKS:
        hint = "".join(f" Did you mean {suggested_name}?" for suggested_name in suggest_name(normalized_name, TASKS))
        raise InputError(f"there is no task {name!r}; the tasks are {', '.join(TASKS)}.{hint}")
    return TASKS[normalized_name]
