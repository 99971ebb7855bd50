"""The base class of the tasks that read a user's data."""

from labrc.core.schema import DataSchema
from labrc.readers.tables.features import Categories
from labrc.readers.tables.options import TableOptions
from labrc.readers.tables.table import Table
from labrc.tasks.task import Columns, Data, Task


class DataTask(Task, TableOptions):
    data: Data
    columns: Columns = ()

    def get_reading_options(self) -> dict[str, object]:
        """Return the non-default reading options, which a saved model applies to new data."""
        reading_options = {
            name: getattr(self, name) for name in ("missing", "missing_values", "time_column", "encoding")
        }
        return {
            name: value for name, value in reading_options.items() if value != TableOptions.model_fields[name].default
        }

    def build_schema(self, table: Table, columns: list[int], targets: list[int], categories: Categories) -> DataSchema:
        unnamed_columns = [column for column, name in enumerate(table.names) if name == str(column + 1)]
        return DataSchema(
            columns=[table.names[column] for column in columns],
            targets=[table.names[column] for column in targets],
            categories={name: list(category_values) for name, category_values in categories.items()},
            unnamed_column_count=len(unnamed_columns) if set(columns) <= set(unnamed_columns) else 0,
            reading_options=self.get_reading_options(),
        )
