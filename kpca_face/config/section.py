"""The base class of the config's sections, which normalizes and checks their keys."""

from collections.abc import Iterable
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationInfo, model_validator

from kpca_face.engine.registry import format_name_hint


class ConfigKeyError(ValueError):
    """An error in a nested key. `keys` is its path, relative to the section whose validator raises the error."""

    def __init__(self, keys: Iterable[str], message: str) -> None:
        super().__init__(message)
        self.keys = tuple(keys)


def normalize_keys(section: dict[Any, Any]) -> dict[str, Any]:
    """Return `section` with stripped, lowercase keys.

    Raises
    ------
    ConfigKeyError
        If two keys become equal.
    """
    normalized: dict[str, Any] = {}
    for key, value in section.items():
        name = str(key).strip().lower()
        if name in normalized:
            raise ConfigKeyError([key], "this key appears twice, in different letter case. Keep one.")
        normalized[name] = value
    return normalized


class Section(BaseModel):
    """An immutable config section with case-insensitive keys.

    A key without a value is rejected unless its default is None, so that a default never replaces it silently.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    UNKNOWN_KEY_MESSAGE: ClassVar[str] = "unknown key"

    @model_validator(mode="before")
    @classmethod
    def _validate_keys(cls, section: Any, info: ValidationInfo) -> Any:
        """Return `section` with normalized keys, and reject keys that are unknown or lack a required value."""
        if not isinstance(section, dict):
            example_key = next(iter(cls.model_fields))
            raise ValueError(f"expected keys with values, such as {example_key}: ...")
        section = normalize_keys(section)
        context = {} if info.context is None else info.context
        valid_keys = [*cls.model_fields, *cls.list_parameter_keys(section, context)]
        for key, value in section.items():
            if value is None and key[:1].isdigit():  # YAML parses {a: 1,000} as {a: 1, 000: null}.
                message = "within { }, a decimal comma or a thousands separator splits a number in two"
                raise ConfigKeyError([key], message)
            if key not in valid_keys:
                raise ConfigKeyError([key], f"{cls.UNKNOWN_KEY_MESSAGE}. {format_name_hint(key, valid_keys)}")
            is_nullable = key in cls.model_fields and cls.model_fields[key].default is None
            if value is None and not is_nullable:
                raise ConfigKeyError([key], "this key has no value. Set a value, or remove the key.")
        return section

    @classmethod
    def list_parameter_keys(cls, section: dict[str, Any], context: dict[str, Any]) -> Iterable[str]:
        """Return the keys that `section` may have in addition to the declared fields.

        Parameters
        ----------
        section
            The unvalidated section, with normalized keys.
        context
            Pydantic's validation context, which all sections of one config share.
        """
        return ()

    @property
    def parameters(self) -> dict[str, Any]:
        """The values of the keys that are not declared fields."""
        return dict(self.__pydantic_extra__ or {})
