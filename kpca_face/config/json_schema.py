"""The JSON Schema of a config file, which also has the keys that `config.study` expands before validation."""

from typing import Annotated, Any

from pydantic import Field

from kpca_face.config.field_types import CountOrFraction, create_shorthand_validator
from kpca_face.config.schema import Config, Dataset, Split


class StudySplit(Split):
    """How images are divided into training and test images."""

    train: CountOrFraction | list[CountOrFraction] = Field(
        5, description="Training images per person: a count, a fraction such as 60%, or a list of either."
    )


class StudyDataset(Dataset):
    """One dataset of a study: a dataset name or a path, and how to load and split it."""

    split: StudySplit | None = Field(None, description="Keys that replace those of the shared split.")


class ConfigFile(Config):
    """A kpca-face experiment or study: methods × thresholds × splits, on one or several datasets."""

    split: StudySplit = Field(default_factory=StudySplit)
    datasets: dict[str, Annotated[StudyDataset, create_shorthand_validator(StudyDataset)]] | None = Field(
        None, min_length=1, description="In place of dataset: several datasets, by the name of each result directory."
    )


def build_json_schema() -> dict[str, Any]:
    """Return the JSON Schema of a config file."""
    return ConfigFile.model_json_schema()
