"""The implementation of the commands `train`, `update` and `predict`."""

import io
import sys
from pathlib import Path

from kpca_face.cli.parsing import show_error
from kpca_face.cli.prediction_formats import FORMATTERS
from kpca_face.config.values import parse_number
from kpca_face.errors import UserError
from kpca_face.protocols.calibration import validate_false_accept_rate
from kpca_face.recognition.model_file import load_recognizer
from kpca_face.recognition.photo_reader import Unreadable
from kpca_face.recognition.recognizer import Answer, Recognizer
from kpca_face.utils.parallel import limit_blas_threads
from kpca_face.utils.progress import print_notice
from kpca_face.utils.text import format_count


def train_model(
    config_source: str,
    data: str,
    model_path: Path,
    method: str | None,
    settings: list[str],
    false_accept_text: str | None,
    jobs: int | None,
) -> None:
    """Fit one method of a config on the dataset `data`, save it at `model_path`, and print a summary.

    `config_source` is a YAML file or a preset's name, and `method` names one of its methods. `settings` are KEY=VALUE
    overrides, `false_accept_text` is a rate such as "1%" or "0.01", and `jobs` is the number of cores. None selects the
    default of each.
    """
    from kpca_face.api.models import train

    recognizer = train(
        config_source,
        data=data,
        model=model_path,
        method=method,
        settings=settings,
        false_accept=parse_false_accept(false_accept_text),
        jobs=jobs,
    )
    _show_model_summary(recognizer, model_path)


def update_model(
    model_path: Path,
    added_paths: list[Path],
    removed_people: list[str],
    removed_images: list[str],
    person: str | None,
    settings: list[str],
    jobs: int | None,
) -> None:
    """Add photos to and remove people and images from the model at `model_path`, and print a summary.

    The file is replaced, and the changes are listed on stderr. `added_paths` are datasets, unless `person` is given as
    the label of all their images. `settings` are KEY=VALUE dataset keys for loading them, and `jobs` is the number of
    cores, or None for all.
    """
    from kpca_face.api.models import update

    recognizer = update(
        model_path,
        add=added_paths,
        remove=removed_people,
        remove_images=removed_images,
        person=person,
        settings=settings,
        jobs=jobs,
    )
    _show_model_summary(recognizer, model_path)


def predict_images(
    model_path: Path,
    image_paths: list[Path],
    output_format: str,
    closed_set: bool,
    false_accept_text: str | None,
    annotation_directory: Path | None,
    jobs: int | None,
) -> int:
    """Print a prediction for each face and an error for each unreadable file, and return the number of errors.

    Parameters
    ----------
    image_paths
        Image files, or directories of them.
    output_format
        "table", "csv" or "json". For redirected CSV output, stdout is reconfigured to UTF-8.
    closed_set
        Whether to always predict an enrolled person, never unknown.
    false_accept_text
        A false-accept rate such as "1%", or None for the model's own.
    annotation_directory
        The directory, created if necessary, for annotated copies of the photos. None saves no copies.
    jobs
        The number of cores, or None for all.
    """
    false_accept = parse_false_accept(false_accept_text)
    with limit_blas_threads(jobs):  # Loading a model fits its plug-in method, if it has one.
        recognizer = load_recognizer(model_path)
    if annotation_directory:
        annotation_directory.mkdir(parents=True, exist_ok=True)
    results = list(recognizer.predict(image_paths, closed_set=closed_set, false_accept=false_accept, jobs=jobs))
    predictions = [result for result in results if isinstance(result, Answer)]
    unreadable_files = [result for result in results if isinstance(result, Unreadable)]

    if output_format == "csv" and isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # Windows would encode redirected output in its legacy code page.
    format_predictions = FORMATTERS[output_format]
    sys.stdout.write(format_predictions(predictions, recognizer.preprocessor.align))
    for unreadable_file in unreadable_files:
        show_error(unreadable_file.reason)

    if annotation_directory:
        from kpca_face.recognition.drawing import write_annotated_images

        saved_count = write_annotated_images(predictions, annotation_directory, jobs, image_paths)
        print_notice(f"Saved {format_count(saved_count, 'annotated image')} in {annotation_directory}")
    return len(unreadable_files)


def parse_false_accept(text: str | None) -> float | None:
    """Return the value of `--false-accept` as a fraction, or None if the option is absent."""
    if not text:
        return None
    try:
        return validate_false_accept_rate(parse_number(text))
    except ValueError as error:
        raise UserError(f"--false-accept: {error}") from None


def _show_model_summary(recognizer: Recognizer, model_path: Path) -> None:
    """Print the number of people, the cross-validated accuracy and the decision threshold of a saved model.

    A notice on stderr names `model_path`. If the model has no threshold, the reason is printed instead.
    """
    print(f"Trained on {format_count(len(recognizer.people), 'person', 'people')}.")
    if recognizer.cross_validated_accuracy is not None:
        print(f"Cross-validated recognition rate: {recognizer.cross_validated_accuracy:.2%}.")
    elif len(recognizer.people) > 1:
        print("No cross-validated rate: it requires two different photos of a person.")
    try:
        decision_threshold = recognizer.get_decision_threshold()
    except UserError as error:
        print(f"Unknown people cannot be rejected: {error}. predict will need --closed-set.")
    else:
        percentage = 100 * recognizer.false_accept
        print(f"Scores up to {decision_threshold:.4g} are unknown, for a false-accept rate of {percentage:g}%.")
    print_notice(f"Saved {model_path}")
