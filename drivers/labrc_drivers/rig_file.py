"""The rig file, which lists the instruments with their addresses and limits."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from labrc_drivers.errors import InputError, format_validation_error
from labrc_drivers.knobs import KnobConfig, MeterConfig
from labrc_drivers.python_endpoints import AddressResolver
from labrc_drivers.registry import REQUIRED_ROLES, ROLES, get_driver_class
from labrc_drivers.roles import Config

VERSION = 1
_TOP_LEVEL_KEYS = ("version", "visa_library", "loop", "tolerances", "knobs", "meters", *ROLES)
_TABLE_NAME_PATTERN = re.compile(r"[a-z][a-z0-9_]*")


class LoopTable(BaseModel):
    """Initial estimates for calibration. Each need only be within a factor of two."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, strict=True, defer_build=True)

    node: Literal["modulator", "other"] = "modulator"
    delay_s: float | None = Field(None, ge=5e-8, le=0.2)
    response_s: float | None = Field(None, ge=2e-10, le=4e-3)
    v_pi_v: float | None = Field(None, gt=0)
    rf_v_pi_v: float | None = Field(None, gt=0)


@dataclass(frozen=True)
class RigFile:
    tables: dict[str, Config]  # keyed by role
    loop: LoopTable = field(default_factory=LoopTable)
    knobs: dict[str, KnobConfig] = field(default_factory=dict)
    meters: dict[str, MeterConfig] = field(default_factory=dict)
    # labrc_calibration, which this package cannot import, validates the keys and values of `tolerances`.
    tolerances: dict[str, Any] = field(default_factory=dict)
    text: str = field(default="", compare=False)  # the original text, with its comments
    path: Path | None = field(default=None, compare=False)  # absolute; None if it was not read from a file

    @classmethod
    def load(
        cls, path: str | Path, roles: tuple[str, ...] = ROLES, objects: Mapping[str, object] | None = None
    ) -> Self:
        try:
            text = Path(path).read_text(encoding="utf-8-sig")
            resolved_path = Path(path).resolve()
            rig_file = cls.parse(tomllib.loads(text), roles, objects, resolved_path.parent)
            return replace(rig_file, text=text, path=resolved_path)
        except OSError as error:
            raise InputError(f"cannot read rig file {path}: {error.strerror}") from None
        except ValueError as error:
            raise InputError(f"rig file {path}: {error}") from None

    @classmethod
    def parse(
        cls,
        contents: Mapping[str, Any],
        roles: tuple[str, ...] = ROLES,
        objects: Mapping[str, object] | None = None,
        directory: Path | None = None,
    ) -> Self:
        """Validate a rig file's `contents`, and report every problem at once. With fewer `roles`, ignore all other
        tables.

        Python addresses are resolved later, in `objects` or in the modules of `directory`.
        """
        if contents.get("version", VERSION) != VERSION:
            raise InputError(f"version {contents['version']!r} is not one that this labrc reads ({VERSION})")
        validator = _TableValidator(AddressResolver(objects or {}, directory))
        is_full_validation = roles == ROLES
        if is_full_validation or any(role not in contents for role in roles):  # a missing table may be misspelt
            validator.problems += [f"unknown key {key}" for key in contents if key not in _TOP_LEVEL_KEYS]
        tables: dict[str, Config] = {}
        for role in roles:
            if role in contents or role in REQUIRED_ROLES:
                tables |= validator.validate_role(role, contents.get(role), contents.get("visa_library", ""))
        validator.problems += _find_shared_module_problems(tables)
        optional_contents = contents if is_full_validation else {}
        loop = validator.validate_table(LoopTable, optional_contents.get("loop", {}), "loop")
        knobs = validator.validate_named_tables(KnobConfig, optional_contents, "knobs")
        meters = validator.validate_named_tables(MeterConfig, optional_contents, "meters")
        tolerances = optional_contents.get("tolerances", {})
        if not isinstance(tolerances, dict):
            validator.problems.append(f"tolerances = {tolerances!r:.40}: it must be a table, [tolerances]")
        if validator.problems or loop is None:
            raise InputError("; ".join(validator.problems))
        return cls(tables, loop, knobs, meters, dict(tolerances))

    def to_toml(self) -> str:
        """Return the file's original text or, if it was not read from a file, equivalent TOML."""
        if self.text:
            return self.text
        contents = {role: _dump_explicit_values(config) for role, config in self.tables.items()}
        contents["loop"] = _dump_explicit_values(self.loop)
        contents["tolerances"] = self.tolerances
        contents["knobs"] = {name: _dump_explicit_values(config) for name, config in self.knobs.items()}
        contents["meters"] = {name: _dump_explicit_values(config) for name, config in self.meters.items()}
        return tomli_w.dumps({name: table for name, table in contents.items() if table})


def _dump_explicit_values(table: BaseModel) -> dict[str, object]:
    return table.model_dump(mode="json", exclude_defaults=True, exclude_none=True)


class _TableValidator:
    def __init__(self, resolver: AddressResolver) -> None:
        self._resolver = resolver
        self.problems: list[str] = []

    def validate_table[Table: BaseModel](self, model: type[Table], values: object, name: str) -> Table | None:
        try:
            return model.model_validate(values, context=self._resolver)
        except ValidationError as error:
            self.problems.append(format_validation_error(error, f"{name}."))
            return None

    def validate_role(self, role: str, values: object, visa_library: str) -> dict[str, Config]:
        if not isinstance(values, dict) or not isinstance(values.get("driver"), str):
            self.problems.append(f"it needs a table [{role}] with a driver and an address")
            return {}
        try:
            model_class = get_driver_class(role, values["driver"]).Config
        except InputError as error:
            is_optional = role not in REQUIRED_ROLES and "is not one of" in str(error)
            self.problems.append(str(error) + ". If there is none, leave the table out" * is_optional)
            return {}
        config = self.validate_table(model_class, {"visa_library": visa_library, **values}, role)
        return {role: config} if config else {}

    def validate_named_tables[Table: BaseModel](
        self, model: type[Table], contents: Mapping[str, Any], kind: str
    ) -> dict[str, Table]:
        tables = contents.get(kind, {})
        if not isinstance(tables, dict) or not all(
            _TABLE_NAME_PATTERN.fullmatch(name) and isinstance(tables[name], dict) for name in tables
        ):
            self.problems.append(
                f"each of its {kind} needs a table [{kind}.NAME], whose NAME has lower-case letters, digits and _"
            )
            return {}
        configs = {
            name: self.validate_table(model, table_values, f"{kind}.{name}") for name, table_values in tables.items()
        }
        return {name: config for name, config in configs.items() if config}


def _find_shared_module_problems(tables: Mapping[str, Config]) -> list[str]:
    output_configs = [
        tables[role] for role in ("awg", "bias") if role in tables and tables[role].driver.lower() == "ni"
    ]
    device_names = [output_config.address.partition("/")[0].lower() for output_config in output_configs]
    if len(device_names) == 2 and device_names[0] == device_names[1] and re.search(r"mod\d+$", device_names[0]):
        return ["one C Series module cannot play a waveform and hold a bias at once: put the bias on another module"]
    return []
