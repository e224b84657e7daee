"""What the configs of all tasks are built from."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar, get_args, get_origin, get_type_hints

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationError,
    create_model,
    model_validator,
)
from pydantic.fields import FieldInfo

from trueband.data.files.options import ReadOptions
from trueband.support.errors import InputError, spelled

Item = TypeVar("Item")


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


# A list of one or more items. A single item may be given without a list.
OneOrMore = Annotated[list[Item], BeforeValidator(as_list), Field(min_length=1)]

# One value, or a list of values that each get a run of their own. A single value is not turned into a list.
_FORMS = ("one value", "several values")
Swept = Annotated[
    Annotated[Item, Tag(_FORMS[0])] | Annotated[list[Item], Field(min_length=1), Tag(_FORMS[1])],
    Discriminator(lambda value: _FORMS[isinstance(value, list)]),
]


class Section(BaseModel):
    """A mapping in a config. Its keys may be in any case, and one with no value keeps its default.

    An unknown key is refused with the nearest valid one, unless the section allows extra keys.
    """

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    @classmethod
    def expand(cls, given: Any) -> Any:
        """The mapping that a short form, such as a bare name, stands for."""
        return given

    @classmethod
    def parse(cls, given: Any) -> Self:
        """Validate what a file holds. The error names the first key at fault."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(_fault_message(error.errors()[0])) from None

    @model_validator(mode="before")
    @classmethod
    def _respell_keys(cls, given: Any) -> Any:
        if not isinstance(given := cls.expand(given), Mapping):
            return given
        known, respelled = {key.casefold(): key for key in cls.model_fields}, {}
        for typed, value in given.items():
            key = known.get(str(typed).casefold(), str(typed))
            if cls.model_config["extra"] == "forbid":
                key = spelled("key", key, cls.model_fields)
            if key in respelled:
                raise InputError(f"{key!r} is there twice. Keep one.")
            if isinstance(value, bool) and key in cls.model_fields and not _is_switch(cls.model_fields[key]):
                raise InputError(f"{key} is {value}, as YAML reads yes, no, on and off. Put text in quotes.")
            respelled[key] = value
        return {key: value for key, value in respelled.items() if value is not None}


def _is_switch(field: FieldInfo) -> bool:
    return bool in (field.annotation, *get_args(field.annotation))


def _fault_message(fault: Mapping[str, Any]) -> str:
    steps = (step for step in fault["loc"] if step not in _FORMS)
    where = ".".join(str(step + 1) if isinstance(step, int) else step for step in steps)
    if fault["type"] == "missing":
        return f"the key {where!r} is missing."
    if fault["type"] == "value_error":
        return f"{where}: {fault['ctx']['error']}" if where else str(fault["ctx"]["error"])
    wanted = "it should be a mapping of keys to values" if fault["type"] == "model_type" else fault["msg"]
    return f"{where or 'the config'} is {fault['input']!r:.60}: {wanted.replace('Input', 'it', 1)}."


def _with_commas(value: Any) -> Any:
    """Several columns may be given as a list, in place of one text with commas."""
    return ",".join(map(str, value)) if isinstance(value, list) else value


def _read_option_fields() -> dict[str, Any]:
    """Each option's type and default. Where it takes several values, one alone may stand for them."""
    fields = {}
    for name, kind in get_type_hints(ReadOptions).items():
        accepted = Annotated[kind, BeforeValidator(as_list)] if get_origin(kind) is tuple else kind
        if name in ("time", "y", "id"):
            accepted = Annotated[kind, BeforeValidator(_with_commas)]
        fields[name] = accepted, getattr(ReadOptions, name)
    return fields


if TYPE_CHECKING:
    _ReadKeys = Section
else:
    _ReadKeys = create_model("_ReadKeys", __base__=Section, **_read_option_fields())


class TableKeys(_ReadKeys):
    """A section that has a key for each of the table reader's options."""

    def read_options(self) -> ReadOptions:
        return ReadOptions(**{name: getattr(self, name) for name in _ReadKeys.model_fields})


class Named(Section):
    """A section that may be written as its name alone, or as `name: {settings}`."""

    @classmethod
    def expand(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and len(given) == 1:
            [(key, settings)] = given.items()
            if str(key).casefold() not in cls.model_fields and isinstance(settings, Mapping | None):
                return {"name": key, **(settings or {})}
        return {"name": given} if isinstance(given, str | int) else given
