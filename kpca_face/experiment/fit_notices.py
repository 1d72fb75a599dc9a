"""The notices that `run` and `train` print when the training images could not determine part of a method."""


def format_initial_weights_notice(training_sizes: str = "") -> str:
    """Return the notice that no weights were learned. `training_sizes` is a phrase such as " at train 1"."""
    return (
        f"the weights keep their initial values{training_sizes}, because "
        "learning requires 2 weighted terms and 2 different training images of a person"
    )


def format_tied_parameter_notice(parameter_name: str) -> str:
    """Return the notice that cross-validation did not distinguish the candidates for `parameter_name`."""
    return f"{parameter_name} keeps its initial value, because all tune candidates had equal error counts"
