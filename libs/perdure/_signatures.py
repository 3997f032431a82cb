"""A function's arguments and result, to and from JSON text, by their annotations."""

import inspect
import typing
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any

import pydantic
import pydantic_core
from pydantic import BaseModel, ConfigDict, Field, JsonValue, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from perdure.errors import DefinitionError, PerdureError
from perdure_contracts import limits
from perdure_contracts.names import suggest
from perdure_contracts.payloads import excess_of

# By default pydantic would write NaN as null, and bytes as if they were UTF-8.
_LOSSLESS = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="strings")
_EXACTLY: dict[str, Any] = {"by_alias": True, "round_trip": True, "warnings": "error"}
_PLAIN = (int, str, bool)
_USE_OTHER_TYPES = (
    "Use types that pydantic can validate, or begin a helper's name with an underscore."
)
_WITHOUT_CONTEXT = "Give the framework a plain function, which awaits a perdure.tool with values."


class BadValue(PerdureError, ValueError):
    """Arguments or a result do not fit their annotations, or cannot be stored."""


class _Unsettled(BadValue):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} would not arrive as sent, since a validator changes a value that it has "
            "already been through. Make the validator leave its own output alone."
        )


class Signature:
    def __init__(self, function: Callable[..., Any], name: str, *, is_method: bool) -> None:
        self._function = function
        self._name = name
        parameters = list(inspect.signature(function).parameters.values())[is_method:]
        for parameter in parameters:
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise DefinitionError(
                    f"{name} takes {parameter}, but its arguments travel as one JSON object. "
                    "Name each of them, or take a list or a dict."
                )
        self._signature = inspect.Signature(parameters)

    def encode(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> str:
        """The arguments as the function will receive them: validated, with defaults filled in."""
        return self._settled(self._validate(args, kwargs))

    def encode_given(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> str:
        """Only the arguments that were given, so that the deployed code supplies the defaults."""
        model = self._validate(args, kwargs)
        return self._settled(model, include=model.model_fields_set)

    def normalise(self, text: str) -> str:
        return self._settled(self._parse(text))

    def accept(self, text: str) -> str:
        """Check a method's arguments, and give the text to log: normalised, where that is safe."""
        model = self._parse(text)
        try:
            return self._settled(model)
        except _Unsettled:
            return text

    def decode(self, text: str) -> tuple[list[Any], dict[str, Any]]:
        """The positional and the keyword arguments to call the function with."""
        values = dict(
            zip(self._signature.parameters, vars(self._parse(text)).values(), strict=True)
        )
        positional = [
            values.pop(name)
            for name, parameter in self._signature.parameters.items()
            if parameter.kind is parameter.POSITIONAL_ONLY
        ]
        return positional, values

    def encode_result(self, value: object) -> str:
        what = f"The result of {self._name}"
        try:
            valid = self._result.validate_python(value)
            text = self._result.dump_json(valid, **_EXACTLY).decode()
        except ValidationError as error:
            raise BadValue(f"{what} does not fit its annotation: {self._faults(error)}") from None
        except ValueError as error:
            raise BadValue(f"{what} cannot be stored as JSON: {error}.{_hint(error)}") from None
        again = self.decode_result(text) if self._has_validators else valid
        if (
            again is not valid
            and again != valid
            and self._result.dump_json(again, **_EXACTLY).decode() != text
        ):
            raise _Unsettled(what)
        return _within_limit(text, what)

    def decode_result(self, text: str) -> Any:
        try:
            return self._result.validate_json(text)
        except ValidationError as error:
            faults = self._faults(error)
            raise BadValue(f"The result of {self._name} cannot be read back: {faults}") from None

    def schemas(self) -> tuple[dict[str, JsonValue], dict[str, JsonValue]]:
        """JSON Schemas of the arguments and of the result."""
        try:
            schemas = (
                self._model.model_json_schema(),
                self._result.json_schema(mode="serialization"),
            )
        except (pydantic.PydanticUserError, NameError) as error:
            cause = str(error).partition(". Set ")[0].partition("\n")[0]
            fix = _USE_OTHER_TYPES
            if "RunContext" in str(self._signature):
                cause, fix = "a run context cannot be sent", _WITHOUT_CONTEXT
            raise DefinitionError(
                f"The annotations of {self._name} cannot be turned into JSON: "
                f"{cause.rstrip('.')}. {fix}"
            ) from None
        if "'format': 'password'" in repr(schemas):
            raise DefinitionError(
                f"{self._name} takes or returns one of pydantic's Secret types, which would arrive "
                "as asterisks. Values are logged: use perdure.secret(name), or else a plain str."
            )
        return schemas

    # The annotations are read on first use, since they may name classes that are defined later.

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return typing.get_type_hints(self._function, include_extras=True)

    @cached_property
    def plain_types(self) -> dict[str, str] | None:
        """For `accept_plain`. Nothing, if a parameter is more than an int, a str or a bool."""
        types = {}
        for name, parameter in self._signature.parameters.items():
            hint = self._hints.get(name)
            if not any(hint is each for each in _PLAIN) or isinstance(parameter.default, FieldInfo):
                return None
            types[name] = self._hints[name].__name__
        return types

    @cached_property
    def _has_validators(self) -> bool:
        return "'function-" in repr(
            (self._model.__pydantic_core_schema__, self._result.core_schema)
        )

    @cached_property
    def _model(self) -> type[BaseModel]:
        # The fields are numbered, because a parameter may well be called `json` or `model_config`.
        fields: dict[str, Any] = {
            f"field_{number}": (
                Annotated[self._hints.get(name, Any), Field(alias=name)],
                ... if parameter.default is parameter.empty else parameter.default,
            )
            for number, (name, parameter) in enumerate(self._signature.parameters.items())
        }
        config = ConfigDict(**_LOSSLESS, extra="forbid")
        return pydantic.create_model(self._function.__name__, __config__=config, **fields)

    @cached_property
    def _result(self) -> TypeAdapter[Any]:
        annotation = self._hints.get("return", Any)
        try:
            return TypeAdapter(annotation, config=_LOSSLESS)
        except pydantic.PydanticUserError:
            return TypeAdapter(annotation)  # A model or a dataclass has a configuration of its own.

    def _validate(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> BaseModel:
        try:
            given = self._signature.bind_partial(*args, **kwargs).arguments if args else kwargs
            return self._model.model_validate(given)
        except TypeError as error:
            raise BadValue(f"Wrong arguments for {self._name}: {error}.") from None
        except ValidationError as error:
            raise BadValue(f"Wrong arguments for {self._name}: {self._faults(error)}") from None

    def _parse(self, text: str) -> BaseModel:
        try:
            return self._model.model_validate_json(text)
        except ValidationError as error:
            raise BadValue(f"Wrong arguments for {self._name}: {self._faults(error)}") from None

    def _dump(self, model: BaseModel, include: set[str] | None = None) -> str:
        what = f"The arguments of {self._name}"
        try:
            text = model.model_dump_json(include=include, **_EXACTLY)
        except ValueError as error:
            raise BadValue(f"{what} cannot be stored as JSON: {error}.{_hint(error)}") from None
        return _within_limit(text, what)

    def _settled(self, model: BaseModel, include: set[str] | None = None) -> str:
        """JSON that gives the same arguments when the receiver validates it once more."""
        text = self._dump(model, include)
        if (
            self._has_validators
            and (again := self._parse(text)) != model
            and self._dump(again, include) != text
        ):
            raise _Unsettled(f"The arguments of {self._name}")
        return text

    def _faults(self, error: ValidationError) -> str:
        """One sentence for each fault. The values are left out, since they may be secret."""
        sentences = []
        for fault in error.errors(include_input=False)[: limits.ARGUMENT_FAULTS]:
            where = ".".join(map(str, fault["loc"]))
            if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1:
                hint = suggest(where, self._signature.parameters)
                sentences.append(f'There is no parameter "{where}". {hint}')
            else:
                sentences.append(f"{where}: {fault['msg']}." if where else f"{fault['msg']}.")
        return " ".join(sentences)


def accept_plain(types: Mapping[str, str], text: str) -> str | None:
    """What `Signature.accept` gives, if every argument is there and is of exactly its type."""
    if len(text) > limits.INLINE_BYTES:
        return None
    try:
        given = pydantic_core.from_json(text, cache_strings=False)
    except ValueError:
        return None
    if not isinstance(given, dict) or {k: type(v).__name__ for k, v in given.items()} != types:
        return None
    return pydantic_core.to_json({name: given[name] for name in types}).decode()


def accepts(function: Callable[..., Any], count: int) -> bool:
    """Whether it can be called with that many arguments."""
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


def encode_value(value: object, what: str) -> str:
    """JSON text for a value that has no annotation."""
    try:
        text = pydantic_core.to_json(value, bytes_mode="base64", inf_nan_mode="strings").decode()
    except ValueError as error:
        raise BadValue(f"{what} cannot be stored as JSON: {error}") from None
    return _within_limit(text, what)


def _hint(error: ValueError) -> str:
    fix = ' For bytes in a model, set ser_json_bytes and val_json_bytes to "base64" in its config.'
    return fix if "utf-8" in str(error) else ""


def _within_limit(text: str, what: str) -> str:
    if excess := excess_of(text):
        fix = "Keep the data elsewhere, and pass its name."
        raise BadValue(f"{what} would take {excess} as JSON. {fix}")
    try:
        pydantic_core.from_json(text, cache_strings=False)
    except ValueError as error:  # It can write deeper nesting and longer numbers than it reads.
        raise BadValue(f"{what} could not be read back: {error}.") from None
    return text
