"""Extensions of Typer: one-line error messages, rejection of repeated options, and options with optional values."""

import errno
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

from kpca_face.errors import UserError
from kpca_face.utils.files import MAX_WINDOWS_PATH_LENGTH, exceeds_windows_path_limit
from kpca_face.utils.open_files import describe_open_files, is_open_elsewhere
from kpca_face.utils.text import escape_control_characters

USER_ERROR_STATUS = 2
DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# A number, range or list that consists only of numeric characters, such as 1e-5:1:6 or [1, 2].
NUMERIC_VALUES_PATTERN = re.compile(r"[-+\[]?\.?\d[-+\d.,:eE%^*x×·_ \]]*")
# A number, and later a list, range or product separator, with no path separator between them.
LIST_PREFIX_PATTERN = re.compile(r"[-+]?\.?\d[^/\\]*[,:*]")
BOOLEAN_VALUES_PATTERN = re.compile(r"\[?(true|false)\s*([,\]]|$)", re.IGNORECASE)
CATEGORICAL_OPTION_PATTERN = re.compile(r"--(.*\.)?(classifier|weights)", re.IGNORECASE)
NAME_LIST_PATTERN = re.compile(r"[\w\[][-\w, \]]*")


def format_examples(*commands: str) -> str:
    """Return a help epilog that lists `commands`. The leading backspace character stops Typer from rewrapping it."""
    return "\b\nExamples:\n" + "\n".join(f"  kpca-face {command}" for command in commands)


def show_error(message: str) -> None:
    """Print `message` to stderr as one line that starts with "Error:"."""
    print(f"Error: {escape_control_characters(message)}", file=sys.stderr)


class Command(TyperCommand):
    """A command that loads the `--plugin` files, and reports expected errors without a traceback."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse `args`, but reject a repeated single-valued option, of which Typer would silently keep the last."""
        _, _, parsed_parameters = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(parsed_parameters).items():
            if count > 1 and not parameter.multiple and not _is_flag(parameter):
                ctx.fail(f"{parameter.opts[0]} is given {count} times, but takes one value. Keep one.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """Run the command. After a UserError, OSError or MemoryError, print one message and exit with status 2."""
        try:
            plugin_paths = ctx.params.get("plugins")
            if plugin_paths:
                from kpca_face.plugins.loading import load_plugins

                ctx.with_resource(load_plugins(map(Path, plugin_paths)))
            return super().invoke(ctx)
        except UserError as error:
            show_error(str(error))
        except BrokenPipeError:  # A reader such as `head` closed stdout. Typer exits without a message.
            raise
        except OSError as error:
            show_error(_describe_os_error(error))
        except MemoryError:
            show_error("out of memory. Use --jobs 1 or fewer or smaller images, or give the job more memory.")
        raise typer.Exit(USER_ERROR_STATUS)


class SweepCommand(Command):
    """A command that accepts the name of any sweep axis as an option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Rewrite each undeclared option `--NAME [VALUES]` as `--vary NAME=VALUES`, then parse the result."""
        takes_value_by_option: dict[str, bool] = {}
        for parameter in self.get_params(ctx):
            if parameter.param_type_name == "option":
                takes_value_by_option |= dict.fromkeys(parameter.opts, not _is_flag(parameter))

        rewritten_arguments = []
        remaining_arguments = list(args)
        while remaining_arguments and remaining_arguments[0] != "--":
            argument = remaining_arguments.pop(0)
            name, separator, values = argument.partition("=")
            if name.startswith("--") and name not in takes_value_by_option:
                if not separator and remaining_arguments and _is_axis_values(name, remaining_arguments[0]):
                    values = remaining_arguments.pop(0)
                rewritten_arguments += ["--vary", f"{name.removeprefix('--')}={values}"]
            else:
                rewritten_arguments.append(argument)
                if remaining_arguments and takes_value_by_option.get(argument):
                    rewritten_arguments.append(remaining_arguments.pop(0))
        return super().parse_args(ctx, rewritten_arguments + remaining_arguments)


def _describe_os_error(error: OSError) -> str:
    """Return a message with the file, the cause and the remedy of `error`."""
    remedy = "Check the path."
    if error.errno in DISK_FULL_ERRNOS:
        remedy = "Free some space, then run the same command again."
    elif isinstance(error.filename, str | Path):
        path = Path(error.filename)
        if isinstance(error, PermissionError) and is_open_elsewhere(path):
            return describe_open_files([path])
        if exceeds_windows_path_limit(path):
            remedy = (
                f"Use a full path of at most {MAX_WINDOWS_PATH_LENGTH} characters, or enable long paths in Windows."
            )
    return f"{error.filename or 'a file'}: {error.strerror or error}. {remedy}"


def _is_flag(parameter: Any) -> bool:
    """Return whether a command's parameter is an option that takes no value."""
    return getattr(parameter, "is_flag", False)


def _is_axis_values(option: str, argument: str) -> bool:
    """Return whether `argument` is the values of the axis `option`, even malformed ones, rather than a config."""
    if BOOLEAN_VALUES_PATTERN.match(argument):
        return True
    if CATEGORICAL_OPTION_PATTERN.fullmatch(option):
        from kpca_face.config.presets import list_preset_names

        return NAME_LIST_PATTERN.fullmatch(argument) is not None and argument.lower() not in list_preset_names()
    text = re.sub(r"auto\b\s*/?", "1", argument, flags=re.IGNORECASE)  # `auto` and `auto/` count as a number.
    if NUMERIC_VALUES_PATTERN.fullmatch(text):
        return True
    return LIST_PREFIX_PATTERN.match(text) is not None and not text.lower().endswith((".yaml", ".yml"))
