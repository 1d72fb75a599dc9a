"""Translation of the text that an experiment saved: its protocol, notices, warnings and reasons for missing rates.

Result directories always store this text in English, so that their files do not depend on the language. A report
matches it against the templates below and translates the first one that matches. Other text stays as it was saved.
"""

import re
from functools import cache
from string import Formatter

from kpca_face.report.language import SOURCE_LANGUAGE, get_language, mark_for_translation, translate

NESTED_TEXT_SUFFIX = "_text"  # A placeholder with this suffix holds saved text, which is translated recursively.
COUNT_SUFFIX = "count"  # A placeholder with this suffix matches only a number.

# In each group, a template precedes the templates of the text that it can contain.
PROTOCOL_TEMPLATES = (
    mark_for_translation("{splits_text}, test images degraded by {levels}"),
    mark_for_translation("{splits_text}, with {count} stranger in each"),
    mark_for_translation("{splits_text}, with {count} strangers in each"),
    mark_for_translation("{count} folds of {pair_count} pairs"),
    mark_for_translation("{count} folds of up to {pair_count} pairs"),
    mark_for_translation("{count} split from a file"),
    mark_for_translation("{count} splits from a file"),
    mark_for_translation("a fixed split with {count} training images"),
    mark_for_translation("its own split with {count} training images"),
    mark_for_translation("{count} stratified folds (seed {seed})"),
    mark_for_translation("each person's first {sizes_text}"),
    mark_for_translation("{count} random split with {sizes_text} per person (seed {seed})"),
    mark_for_translation("{count} random splits with {sizes_text} per person (seed {seed})"),
    mark_for_translation("{count} random split (seed {seed})"),
    mark_for_translation("{count} random splits (seed {seed})"),
    mark_for_translation("leave-one-out"),
    mark_for_translation("{training_text} and {count} test image"),
    mark_for_translation("{training_text} and {count} test images"),
    mark_for_translation("{count} training image"),
    mark_for_translation("{count} training images"),
    mark_for_translation("{percent}% of images training"),
    mark_for_translation("training images"),
)
NOTICE_TEMPLATES = (
    mark_for_translation("ranks, curves and open-set rates are omitted, because {reason_text}"),
    mark_for_translation("open-set rates require scores, but {reason_text}"),
    mark_for_translation("the plug-in's estimator has neither decision_function nor predict_proba"),
    mark_for_translation(
        "result format 2 computed them from pixel distances and not from the plug-in method. Run the experiment again"
    ),
    mark_for_translation("the weights keep their initial values at train {sizes}, because {reason_text}"),
    mark_for_translation("the weights keep their initial values, because {reason_text}"),
    mark_for_translation("learning requires 2 weighted terms and 2 different training images of a person"),
    mark_for_translation("{classifier} is the nearest neighbor classifier at train {sizes}, because {reason_text}"),
    mark_for_translation("{classifier} is the nearest neighbor classifier, because {reason_text}"),
    mark_for_translation("one training image per person gives no within-class scatter"),
    mark_for_translation("{parameter} keeps its initial value, because all tune candidates had equal error counts"),
)
MISSING_RATE_TEMPLATES = (
    mark_for_translation("cannot be tuned: {reason_text}"),
    mark_for_translation(
        "tune needs two different training images of at least one person. "
        "Give {parameters} a fixed value, or use more training images."
    ),
    mark_for_translation(
        "tune found no candidate for {parameters} that works on every cross-validation fold, because {reason_text}"
    ),
    mark_for_translation("the kernel overflows: {remedy_text}"),
    mark_for_translation("the kernel gives every pair of images the same value: {remedy_text}"),
    mark_for_translation("the kernel finds no image like any other: {remedy_text}"),
    mark_for_translation("the kernel has no term to learn from: {remedy_text}"),
    mark_for_translation("check its parameters, and that the training images differ"),
    mark_for_translation("{parameter} is {value}, and values from about {low} to {high} work here; {hints_text}"),
    mark_for_translation("{parameter} is {value}, and values from about {low} to {high} work here"),
    mark_for_translation("the kernel overflows on a new image: lower its degree, scale or weights"),
    mark_for_translation("the kernel has no positive eigenvalue: choose other parameters"),
    mark_for_translation("there is only 1 sample to train on, and at least 2 are needed"),
    mark_for_translation("most training images look identical to this kernel, so {parameter} has no scale"),
    mark_for_translation("ridge's penalty of {penalty} is below the rounding error of the kernel: raise penalty"),
    mark_for_translation("2dpca has no axes, because all training images are equal"),
    mark_for_translation("no result"),
    mark_for_translation("no test image"),
)
SCALE_WARNING_TEMPLATES = (
    mark_for_translation("{warning_text} (at {setting})"),
    mark_for_translation("{imbalance_text}, so the convex weights are not shares of the variance: set balance to true"),
    mark_for_translation(
        "the weight is {value}, far from this data's scale, where auto gives {auto_value}: {imbalance_text}"
    ),
    mark_for_translation(
        "{parameter} is {value}, far from this data's scale, where auto gives {auto_value}: {imbalance_text}"
    ),
    mark_for_translation("{parameter} is {value}, far from this data's scale, where auto gives {auto_value}"),
    mark_for_translation("{term} has {ratio} times the variance of {reference_term}"),
)
CREDIT_TEMPLATES = (
    mark_for_translation("The ORL Database of Faces, AT&T Laboratories Cambridge ({citation}). Please give credit."),
    mark_for_translation("The Yale Face Database ({citation}). For research; do not redistribute."),
    mark_for_translation("The Extended Yale Face Database B, cropped ({citation}). For research."),
    mark_for_translation("Labeled Faces in the Wild ({citation}). For research."),
    mark_for_translation("These faces are generated, not photographs."),
)
STAGE_TEMPLATES = (
    mark_for_translation("geometry"),
    mark_for_translation("tuning"),
    mark_for_translation("kernel"),
    mark_for_translation("decomposition"),
    mark_for_translation("classification"),
    mark_for_translation("weight_learning"),
)
SAVED_TEXT_TEMPLATES = (
    *PROTOCOL_TEMPLATES,
    *NOTICE_TEMPLATES,
    *MISSING_RATE_TEMPLATES,
    *SCALE_WARNING_TEMPLATES,
    *CREDIT_TEMPLATES,
    *STAGE_TEMPLATES,
)


def translate_saved_text(text: str) -> str:
    """Return `text`, which an experiment saved in its rows or manifest, in the current language.

    `text` must not be a name that the user chose, because such a name could match a template.
    """
    if get_language() == SOURCE_LANGUAGE:
        return text
    for template in SAVED_TEXT_TEMPLATES:
        match = _compile_template(template).fullmatch(text)
        if match is None:
            continue
        values = match.groupdict()
        for name, value in values.items():
            if name.endswith(NESTED_TEXT_SUFFIX):
                values[name] = translate_saved_text(value)
        return translate(template, **values)
    return text


@cache
def _compile_template(template: str) -> re.Pattern[str]:
    """Return a regular expression that matches `template`, with one named group for each placeholder."""
    pattern = ""
    for literal, name, _, _ in Formatter().parse(template):
        pattern += re.escape(literal)
        if name:
            value_pattern = r"[\d,]+" if name.endswith(COUNT_SUFFIX) else ".+?"
            pattern += f"(?P<{name}>{value_pattern})"
    return re.compile(pattern)
