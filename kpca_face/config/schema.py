"""The sections and keys of a config.

Do not rename or reorder the fields. Their names are the released config keys, and the experiment hash is computed
from their serialization in declaration order, so a change would stop a run from matching its saved results.

The class docstrings and field descriptions are shown in editors. After changing one, regenerate the JSON Schema with
`kpca-face schema > configs/schema.json`.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import ConfigDict, Field, model_validator

from kpca_face.config.field_types import (
    FIXED_WEIGHTS,
    INTEGER_PARSER,
    NUMBER_PARSER,
    WORD_PARSER,
    ChannelMeans,
    ChannelScales,
    ClassifierName,
    ComponentLimit,
    Count,
    CountOrFraction,
    CropBox,
    Encoding,
    FusionRuleName,
    ImageSize,
    InputName,
    KernelExpression,
    LandmarkCount,
    MethodName,
    Parameter,
    Pattern,
    ResolvedPath,
    Seed,
    Thresholds,
    WeightLearnerName,
    create_choice_validator,
    create_shorthand_validator,
    normalize_expression,
    parse_operator_name,
)
from kpca_face.config.section import ConfigKeyError, Section, normalize_keys
from kpca_face.config.sweep_axes import SweepAxes, list_swept_operator_parameters
from kpca_face.config.tunable_values import is_tuned
from kpca_face.config.values import normalize_word
from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.features.base import make_stored_input_operator
from kpca_face.engine.registry import REGISTRY
from kpca_face.utils import limits
from kpca_face.vision.network_input import DEFAULT_MEAN, DEFAULT_SCALE, LAYOUTS

SPLIT_KINDS = ("random", "first", "leave-one-out", "k-fold", "fixed", "stored", "pairs")
SPLIT_KINDS_BY_KEY = {"gallery": ("fixed",), "probes": ("fixed",), "folds": ("k-fold", "pairs")}
INDEX_FILE_KEYS = ("index_base", "axis")  # split keys that apply to files of indices only
GENERATOR_KEYS = ("people", "images", "seed")  # dataset keys that apply to the synthetic dataset only
LABEL_SOURCE_KEYS = ("label", "labels", "per_person")  # mutually exclusive dataset keys
COMMON_PARAMETERS = ("a", "b", "sigma2", "degree", "scale", "coef0")
MAX_EXPERIMENT_NAME_LENGTH = 100
DEFAULT_CLASSIFIER = "nearest"
OPERATOR_KIND_BY_KEY = {
    "method": "method",
    "classifier": "classifier",
    "weights": "weight learner",
    "fusion": "fusion rule",
}

DatasetName = Literal["orl", "yale", "yaleb", "lfw", "synthetic"]


class ArrayNames(Section):
    """How to read an array file whose layout is ambiguous."""

    images: str | None = None
    labels: str | None = None
    axis: Annotated[Literal["first", "last"], WORD_PARSER] | None = Field(
        None, description="The axis that indexes the images."
    )
    order: Annotated[Literal["rows", "columns"], WORD_PARSER] | None = Field(
        None, description="Whether each flattened image was stored row by row or column by column."
    )


class Dataset(Section):
    """The face images: a dataset name or a path, and how to load them."""

    name: Annotated[DatasetName, WORD_PARSER] | None = None
    path: ResolvedPath | None = Field(
        None, description="A directory, archive, image list or array file, relative to this file."
    )
    size: ImageSize | None = Field(None, description="Resize every image to WIDTHxHEIGHT.")
    fit: Annotated[Literal["crop", "stretch"], WORD_PARSER] | None = Field(
        None, description="How an image with a different aspect ratio is resized to dataset.size."
    )
    crop: CropBox | None = Field(None, description="One fixed crop: left, top, width and height, in pixels.")
    align: bool = Field(False, description="Detect and align the face in each image.")
    min_images: Count | None = Field(None, description="Exclude people with fewer images than this.")
    max_images: Count | None = Field(None, description="Keep at most this many images per person, from the first.")
    label: Pattern | None = Field(
        None, description="A regular expression whose first group extracts the person from an image's path."
    )
    per_person: Count | None = Field(
        None, description="Each block of this many consecutive images, in natural sort order, is one person."
    )
    labels: ResolvedPath | None = Field(None, description="A file with one label for each image.")
    arrays: ArrayNames | None = None
    encoding: Encoding | None = Field(None, description="The text encoding of the file names in an archive.")
    features: dict[InputName, ResolvedPath] | None = Field(
        None, description="Precomputed features by name: a .npz of paths and vectors, or a CSV file with paths first."
    )
    people: Count | None = Field(None, description="Synthetic dataset only: the number of people.")
    images: Count | None = Field(None, description="Synthetic dataset only: the number of images per person.")
    seed: Seed | None = Field(None, description="Synthetic dataset only: the random seed.")

    @classmethod
    def expand_shorthand(cls, section: Any) -> Any:
        """Return `{"name": section}` for a dataset name, `{"path": section}` for a path, or else `section`."""
        if not isinstance(section, str | Path):
            return section
        if normalize_word(section) in get_args(DatasetName):
            return {"name": section}
        return {"path": section}

    @model_validator(mode="after")
    def _validate_source(self) -> Self:
        """Reject two sources of images or of labels, and keys that do not apply to the source."""
        if self.name and self.path:
            raise ValueError("set either a name or a path, not both")
        label_keys = [key for key in LABEL_SOURCE_KEYS if getattr(self, key)]
        if len(label_keys) > 1:
            raise ConfigKeyError([label_keys[1]], f"{label_keys[0]} already defines the labels. Keep one of the two.")
        inapplicable_keys = LABEL_SOURCE_KEYS if self.name == "synthetic" else GENERATOR_KEYS
        for key in inapplicable_keys:
            if getattr(self, key) is not None:
                raise ConfigKeyError([key], f"this key does not apply to {self.name or 'this dataset'}. Remove it.")
        return self


class Network(Section):
    """An ONNX network used as a feature. Its input is (pixels in 0..255 − mean) / scale."""

    path: ResolvedPath
    mean: ChannelMeans = Field(DEFAULT_MEAN, description="One number, or one per channel in the network's order.")
    scale: ChannelScales = Field(DEFAULT_SCALE, description="One divisor, or one per channel in the network's order.")
    channels: Annotated[str, create_choice_validator(("rgb", "bgr"))] | None = Field(
        None, description="The order of the color channels. The default is rgb."
    )
    layout: Annotated[str, create_choice_validator(LAYOUTS)] | None = Field(
        None, description="The order of the input's axes, if the file does not determine it."
    )
    size: ImageSize | None = Field(None, description="The input's WIDTHxHEIGHT, if the file does not fix it.")
    output: Annotated[str, Field(coerce_numbers_to_str=True)] | None = Field(
        None, description="The name of the output that is the embedding. The default is the first."
    )

    @model_validator(mode="after")
    def _check_pixel_range(self) -> Self:
        """Reject per-channel statistics for pixels in 0..1, which is how those of ImageNet are published."""
        for key in ("mean", "scale"):
            numbers = getattr(self, key)
            if isinstance(numbers, tuple) and all(0 < number < 1 for number in numbers):
                converted = ", ".join(f"{255 * number:g}" for number in numbers)
                message = f"{list(numbers)} is for pixels in 0..1, but they are in 0..255. Write [{converted}]."
                raise ConfigKeyError([key], message)
        return self


class Split(Section):
    """How images are divided into training and test images."""

    kind: Annotated[str, create_choice_validator(SPLIT_KINDS)] = "random"
    train: CountOrFraction = Field(5, description="Training images per person: a count, or a fraction such as 60%.")
    test: Count | None = Field(None, description="Test images per person. The default is all remaining images.")
    repeats: Annotated[int, Field(ge=1, le=limits.MAX_SPLITS), INTEGER_PARSER] = 20
    seed: Seed = 0
    duplicates: Annotated[Literal["drop", "keep"], WORD_PARSER] = Field(
        "drop", description="Whether a test image that is identical to a training image is scored."
    )
    file: ResolvedPath | None = Field(
        None, description="A saved splits.csv, a file or directory of published indices or masks, or the pair list."
    )
    gallery: Pattern | None = Field(None, description="For a fixed split: a regular expression for the training paths.")
    probes: Pattern | None = Field(
        None, description="For a fixed split: a regular expression for the test paths. The default is all other paths."
    )
    folds: Annotated[int, Field(ge=2, le=limits.MAX_SPLITS), INTEGER_PARSER] | None = Field(
        None, description="The number of folds. The default is 5 for k-fold, and for pairs that of the list, or 10."
    )
    strangers: Count | None = Field(None, description="The number of impostors (people not enrolled) per split.")
    false_accept: Annotated[float, Field(gt=0, lt=1), NUMBER_PARSER] | None = Field(
        None, description="The target false accept rate of the decision threshold. The default is 5%."
    )
    index_base: Annotated[int, Field(ge=0, le=1), INTEGER_PARSER] | None = Field(
        None, description="The index of the first image in a file of indices, if that is ambiguous."
    )
    axis: Annotated[Literal["rows", "columns"], WORD_PARSER] | None = Field(
        None, description="Whether the splits of a table of indices are its rows or its columns, if that is ambiguous."
    )

    @model_validator(mode="after")
    def _validate_key_combinations(self) -> Self:
        """Reject keys that do not apply to `kind`, and `false_accept` without `strangers`."""
        for key, kinds in SPLIT_KINDS_BY_KEY.items():
            if getattr(self, key) is not None and self.kind not in kinds:
                raise ConfigKeyError([key], f"this key needs split.kind {' or '.join(kinds)}, not {self.kind}")
        for key in INDEX_FILE_KEYS:
            if getattr(self, key) is not None and not self.file and self.kind != "stored":
                raise ConfigKeyError([key], "this key needs split.file, or split.kind stored")
        if self.false_accept and not self.strangers:
            raise ConfigKeyError(["false_accept"], "this key needs split.strangers")
        if self.strangers and self.is_verification:
            raise ConfigKeyError(["strangers"], "this key does not apply to split.kind pairs. Remove it.")
        return self

    @property
    def is_verification(self) -> bool:
        """Whether pairs of images are tested, rather than single images."""
        return self.kind == "pairs"

    @property
    def keeps_duplicates(self) -> bool:
        """Whether a test image that is identical to a training image is scored."""
        return self.duplicates == "keep"


class Degrade(Section):
    """How test images are degraded."""

    noise: Annotated[float, Field(ge=0, le=1), NUMBER_PARSER] = Field(
        0, description="The standard deviation of added noise, where white is 1."
    )
    occlusion: Annotated[float, Field(ge=0, le=1), NUMBER_PARSER] = Field(
        0, description="The fraction of the image that one black block covers."
    )
    blur: Annotated[float, Field(ge=0, le=100), NUMBER_PARSER] = Field(
        0, description="The standard deviation of a Gaussian blur, in pixels."
    )
    shrink: Annotated[float, Field(ge=1, le=1000), NUMBER_PARSER] = Field(
        1, description="Downsample by this factor, then upsample to the original size."
    )


class Method(Section):
    """A kernel and its parameters, each a number, auto, a multiple such as 0.5*auto, or tune."""

    model_config = ConfigDict(extra="allow")
    UNKNOWN_KEY_MESSAGE = "unknown key, or a parameter that this kernel does not use"
    __pydantic_extra__: dict[str, Parameter]

    kernel: KernelExpression | None = None
    method: MethodName | None = Field(None, description="A complete method without a kernel: 2dpca, or a plug-in.")
    classifier: ClassifierName | None = None
    balance: bool = Field(False, description="Scale each term to unit variance before weighting.")
    weights: WeightLearnerName = FIXED_WEIGHTS
    mirror: bool = Field(False, description="Add mirrored training images.")
    centre: bool = Field(True, description="If false, the ridge classifier uses the uncentered kernel.")
    components: ComponentLimit | None = Field(None, description="Keep at most this many components, or tune.")
    landmarks: LandmarkCount | None = Field(None, description="The number of landmarks of a Nyström approximation.")
    threshold: Thresholds | None = Field(None, description="This method's variance threshold: a value, a list or tune.")
    fusion: FusionRuleName | None = Field(
        None, description="Fit one classifier per term, and combine their scores by this rule."
    )

    @classmethod
    def expand_shorthand(cls, section: Any) -> Any:
        """Return `{"kernel": section}` for a string, or else `section`."""
        return {"kernel": section} if isinstance(section, str) else section

    @classmethod
    def list_parameter_keys(cls, section: dict[str, Any], context: dict[str, Any]) -> Iterable[str]:
        """Return the parameter names of the complete method, or of the kernel and the operators that go with it."""
        if section.get("method"):
            return _list_operator_parameters("method", section["method"])
        if not section.get("kernel"):
            return COMMON_PARAMETERS  # These pass, so that the error is about the missing or misspelled kernel key.
        input_operators = map(make_stored_input_operator, context.get("input_names", ()))
        try:
            kernel_parameters = parse_expression(normalize_expression(section["kernel"]), input_operators).parameters
        except ValueError as error:
            raise ConfigKeyError(["kernel"], str(error)) from None
        classifier_name = section.get("classifier") or context.get("classifier")
        classifier_parameters = _list_operator_parameters("classifier", classifier_name)
        learner_parameters = _list_operator_parameters("weights", section.get("weights"))
        fusion_parameters = _list_operator_parameters("fusion", section.get("fusion"))
        swept_parameters = context.get("swept_parameters", ())
        return [*kernel_parameters, *learner_parameters, *classifier_parameters, *fusion_parameters, *swept_parameters]

    @model_validator(mode="after")
    def _validate_kernel_or_method(self) -> Self:
        """Require exactly one of `kernel` and `method`, and reject kernel options beside `method`."""
        if (self.kernel is None) == (self.method is None):
            raise ValueError("set either a kernel, or a method such as 2dpca")
        has_kernel_options = self.classifier or self.landmarks or self.balance or self.fusion or self.threshold
        if self.method and (has_kernel_options or self.weights != FIXED_WEIGHTS):
            raise ValueError(
                f"the method {self.method} has no classifier, landmarks, balance, weights, fusion or threshold. "
                "Remove them."
            )
        return self


class Config(Section):
    """A kpca-face experiment: methods × thresholds × splits."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Parameter]  # the parameters of the default classifier

    methods: dict[str, Annotated[Method, create_shorthand_validator(Method)]] = Field(min_length=1)
    dataset: Annotated[Dataset, create_shorthand_validator(Dataset)] = Field(default_factory=Dataset)
    networks: dict[InputName, Network] | None = None
    split: Split = Field(default_factory=Split)
    groups: dict[str, Pattern] | None = Field(
        None, description="Also report the recognition rate of the test images whose paths match each pattern."
    )
    degrade: Degrade | None = None
    roc: bool = Field(False, description="Also measure verification: the ROC curve, its area and the equal error rate.")
    scores: bool = Field(False, description="Save every score in scores.csv. This implies roc.")
    threshold: Thresholds = Field(
        (0.8, 0.9, 0.95),
        description="The share of variance that the kept components explain: values, or tune.",
    )
    classifier: ClassifierName = DEFAULT_CLASSIFIER
    components: ComponentLimit | None = Field(None, description="The default for every method.")
    landmarks: LandmarkCount | None = Field(None, description="The default for every method.")
    timing: Annotated[int, Field(ge=0, le=1000), INTEGER_PARSER] = Field(
        0, description="The number of timed repetitions of each method at each threshold."
    )
    sweep: SweepAxes | None = Field(None, description="Parameters to vary: a list, a range or auto for each.")
    name: str = Field(
        "experiment", min_length=1, max_length=MAX_EXPERIMENT_NAME_LENGTH, description="The default is the file's name."
    )
    reference: str | None = Field(None, description="The method that all others are tested against.")

    @classmethod
    def list_parameter_keys(cls, section: dict[str, Any], context: dict[str, Any]) -> Iterable[str]:
        """Return the parameter names of the default classifier.

        This also stores the default classifier and the names of precomputed features and networks in `context`,
        because the methods, which are validated next, depend on them.
        """
        feature_names = _list_nested_keys(section.get("dataset"), "features")
        context["input_names"] = feature_names + _list_nested_keys(section, "networks")
        context["classifier"] = section.get("classifier") or DEFAULT_CLASSIFIER
        context["swept_parameters"] = list_swept_operator_parameters(section.get("sweep"))
        return [*_list_operator_parameters("classifier", context["classifier"]), *context["swept_parameters"]]

    @property
    def thresholds(self) -> tuple[float, ...]:
        """The variance thresholds of a method that has none of its own.

        A sweep of `components` defaults to 1, so only the count limits it. For `tune`, 1 is the upper bound.
        """
        sweep = self.sweep or {}
        swept_thresholds = sweep.get("threshold")
        if swept_thresholds:
            return swept_thresholds
        if "components" in sweep or is_tuned(self.threshold):
            return (1.0,)
        return self.threshold

    @property
    def has_curves(self) -> bool:
        """Whether the experiment computes ROC or open-set curves."""
        return bool(self.roc or self.scores or self.split.strangers or self.split.is_verification)


def _list_operator_parameters(key: str, name: Any) -> Iterable[str]:
    """Return the parameter names of the operator `name`, which is the unvalidated value of the config's `key`.

    An unknown `name` is reported here, because its parameters would otherwise be reported first, as unknown keys.
    """
    if name is None:
        return ()
    kind = OPERATOR_KIND_BY_KEY[key]
    try:
        operator = REGISTRY[kind].get(parse_operator_name(kind, name))
    except ValueError as error:
        raise ConfigKeyError([key], str(error)) from None
    return () if operator is None else operator.specs


def _list_nested_keys(section: Any, key: str) -> list[str]:
    """Return the normalized keys of the unvalidated `section[key]`, or none if either is not a dict."""
    if not isinstance(section, dict):
        return []
    subsection = normalize_keys(section).get(key)
    if not isinstance(subsection, dict):
        return []
    return [str(name).strip().lower() for name in subsection]
