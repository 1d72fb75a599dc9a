"""Loading YAML files, presets and overrides as immutable, validated configs."""

from kpca_face.config.loading import ConfigSource, dump_config, load_config, load_config_or_study, load_dataset
from kpca_face.config.presets import list_preset_names, read_preset_text
from kpca_face.config.schema import Config, Dataset, Degrade, Method, Split
from kpca_face.config.study import StudyConfig

__all__ = [
    "Config",
    "ConfigSource",
    "Dataset",
    "Degrade",
    "Method",
    "Split",
    "StudyConfig",
    "dump_config",
    "list_preset_names",
    "load_config",
    "load_config_or_study",
    "load_dataset",
    "read_preset_text",
]
