"""The code examples and the links in the manual."""

import re
import shlex
import shutil

import pytest

from helpers import PROJECT_ROOT, assert_cli_succeeds, write_pairs
from kpca_face.config import load_config_or_study
from model_helpers import read_doc_examples

MANUAL_PAGES = [PROJECT_ROOT / "README.md", *sorted(PROJECT_ROOT.glob("docs/*.md"))]
RELATIVE_LINK_PATTERN = re.compile(r"\]\((?!http|#)([^)#]+)")


def read_manual_examples(language):
    """Return the code blocks in `language` from all pages."""
    examples = []
    for page in MANUAL_PAGES:
        examples.extend(read_doc_examples(page, language))
    return examples


def test_python_examples_run_and_print_output(face_directory, capsys):
    """The example that requires a SLURM cluster is skipped. The others may read the directory faces/."""
    examples = [example for example in read_manual_examples("python") if "SLURMCluster" not in example]
    assert len(examples) >= 3
    for example in examples:
        exec(example, {})
        assert capsys.readouterr().out


def test_yaml_examples_are_valid_configs(tmp_path):
    examples = read_manual_examples("yaml")
    assert len(examples) >= 2
    for example in examples:
        (tmp_path / "example.yaml").write_text(example, encoding="utf-8")
        assert load_config_or_study("example.yaml").name


@pytest.mark.parametrize("page_name", ["models.md", "experiments.md", "plugins.md", "chapter.md", "report.md"])
def test_shell_examples_succeed(faces, face_directory, page_name, no_figures):
    """Each command of the page, run in order on synthetic faces, exits with status 0 and prints output."""
    write_pairs(faces.people, 3)
    shutil.copytree(PROJECT_ROOT / "examples", "examples")
    commands = []
    for example in read_doc_examples(PROJECT_ROOT / "docs" / page_name, "sh"):
        commands.extend(example.splitlines())
    assert commands
    for command in commands:
        _, *arguments = shlex.split(command, comments=True)
        assert assert_cli_succeeds(*arguments).stdout


def test_relative_link_targets_exist():
    for page in [*MANUAL_PAGES, PROJECT_ROOT / "results/README.md"]:
        for target in RELATIVE_LINK_PATTERN.findall(page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
