"""The preset configs that ship with the package."""

from pathlib import Path

from kpca_face.errors import UserError, format_suggestion


def list_preset_names() -> list[str]:
    """Return the names of the presets, in alphabetical order."""
    return sorted(path.stem for path in _get_preset_directory().glob("*.yaml"))


def get_preset_path(name: str) -> Path:
    """Return the file of the preset `name`, in any letter case, or raise `UserError` if there is none."""
    preset_names = list_preset_names()
    if name.lower() not in preset_names:
        raise UserError(f"there is no config file or preset named '{name}'. {format_suggestion(name, preset_names)}")
    return _get_preset_directory() / f"{name.lower()}.yaml"


def read_preset_text(name: str) -> str:
    """Return the YAML text of the preset `name`, including its comments."""
    return get_preset_path(name).read_text(encoding="utf-8")


def _get_preset_directory() -> Path:
    """Return `configs`, which is inside the package in a wheel and beside it in a checkout."""
    package_directory = Path(__file__).parent.parent
    if (package_directory / "configs").is_dir():
        return package_directory / "configs"
    return package_directory.parent / "configs"
