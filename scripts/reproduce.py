"""Run the experiments behind the tables and figures in results/, and replace those files.

If this Python does not have kpca-face, the script installs it into .venv. The target `all` requires ORL, Yale,
Yale B, LFW and opencv-python-headless<5. Run table1 and table2 on an idle machine, because they measure times.
"""

# Any Python 3 may start this script, so it uses only the standard library and no recent syntax.
from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).resolve().parent.parent
PUBLISHED_DIRECTORY = PROJECT_DIRECTORY / "results"
HELD_OUT_SEED = 2027  # Not used in the design of the best preset.
ABLATION_STUDY = """\
datasets:
  orl:   {name: orl, split: {train: 2}}
  yale:  {name: yale}
  yaleb: {name: yaleb, split: {repeats: 5}}
split: {train: 5, repeats: 20}
threshold: 1
methods:
"""
ONE_SHOT_STUDY = """\
datasets:
  orl:   {name: orl}
  yale:  {name: yale}
  yaleb: {name: yaleb, split: {train: 1}}
  yaleb with 10 splits: {name: yaleb, split: {train: [2, 5], repeats: 10}}
split: {train: [1, 2, 5], repeats: 50}
threshold: 1
methods:
"""
OCCLUSION_SETTINGS = (
    "split.train=2",
    "methods.eigenfaces.kernel=linear",
    'methods.one local term={kernel: "local(gabor(tan_triggs, rows=18, columns=16))", classifier: ridge}',
    'methods.one whole term={kernel: "gaussian(gabor(tan_triggs, rows=18, columns=16))", classifier: ridge}',
)


def run_experiment(name: str, *arguments: str) -> Path:
    """Run kpca-face with `arguments`, and return its result directory, `name`. No file in it shows a face."""
    subprocess.run([sys.executable, "-m", "kpca_face", *arguments, "--no-faces", "--out", name], check=True)
    return Path(name)


def publish_file(source: Path, target_stem: str) -> None:
    """Copy `source` to results/, with the name `target_stem` and its own suffix."""
    shutil.copyfile(source, PUBLISHED_DIRECTORY / f"{target_stem}{source.suffix}")


def publish_all_formats(source_stem: Path, target_stem: str) -> None:
    """Copy every format of the table or figure `source_stem` to results/, with the name `target_stem`."""
    for source in source_stem.parent.glob(f"{source_stem.name}.*"):
        publish_file(source, target_stem)


def publish_rate_figure(preset: str) -> None:
    """Run `preset`, and publish its recognition rates, comparisons and variance shares."""
    directory = run_experiment(preset, "run", preset)
    publish_all_formats(directory / "rates", preset)
    publish_all_formats(directory / "comparisons", f"{preset}-comparisons")
    publish_file(directory / "shares.md", f"{preset}-shares")


def publish_time_table(preset: str) -> None:
    """Run `preset`, and publish its total times, stage times and variance shares."""
    directory = run_experiment(preset, "run", preset)
    publish_all_formats(directory / "times", preset)
    publish_file(directory / "stages.md", f"{preset}-stages")
    publish_file(directory / "shares.md", f"{preset}-shares")


def publish_sweep(name: str, *arguments: str) -> None:
    """Run `sweep` with `arguments`, and publish its recognition rates and comparisons as `name`."""
    directory = run_experiment(name, "sweep", *arguments)
    publish_all_formats(directory / "rates", name)
    publish_file(directory / "comparisons.md", f"{name}-comparisons")


def publish_table3() -> None:
    """Publish Table 3 on ORL and Yale, and its heatmap over sigma2 and b on ORL."""
    for preset in "table3", "table3-yale":
        publish_sweep(preset, preset)
    directory = run_experiment("grid", "sweep", "table3", "--b", "1e-5:1:6")
    publish_all_formats(directory / "heatmap", "table3-heatmap")


def publish_study(name: str, *arguments: str) -> None:
    """Run the study that `arguments` select, and publish its main table as `name`."""
    directory = run_experiment(name, "run", *arguments)
    publish_file(directory / "study.md", name)


def publish_held_out_study(name: str, config_text: str, presets: list[str]) -> None:
    """Publish the study `config_text` as `name`, with the methods of `presets` appended, and `HELD_OUT_SEED`."""
    for preset in presets:
        preset_text = (PROJECT_DIRECTORY / "configs" / f"{preset}.yaml").read_text(encoding="utf-8")
        _, methods_text = preset_text.split("\nmethods:\n")  # It is the last top-level key.
        config_text += methods_text
    config_path = Path(f"{name}.yaml")
    config_path.write_text(config_text, encoding="utf-8")
    publish_study(name, str(config_path), "--set", f"split.seed={HELD_OUT_SEED}")


def publish_protocols() -> None:
    """Publish the rates against component count and occlusion, and the standard protocols of Yale, Yale B and LFW."""
    for dataset in "orl", "yale":
        publish_sweep(f"components-{dataset}", dataset, "--components", "2,3,5,10,15,20,30,50,74")
    options = [f"--set={setting}" for setting in OCCLUSION_SETTINGS]
    directory = run_experiment("occlusion", "sweep", "best", "--occlusion", *options)
    publish_all_formats(directory / "rates", "occlusion")
    for preset in "yale-conditions", "yaleb-subsets":
        directory = run_experiment(preset, "run", preset)
        publish_file(directory / "group-rates.md", preset)
    directory = run_experiment("lfw", "run", "lfw")
    tables = [(directory / filename).read_bytes() for filename in ("rates.md", "roc.md")]
    (PUBLISHED_DIRECTORY / "lfw.md").write_bytes(b"\n".join(tables))


def publish_weight_learners() -> None:
    """Publish the recognition rate and the learning time of every weight learner."""
    subprocess.run([sys.executable, str(PROJECT_DIRECTORY / "scripts" / "mkl.py")], check=True)


def publish_benchmark(name: str, script_filename: str, *arguments: str) -> None:
    """Publish the Markdown that benchmarks/`script_filename` prints as `name`."""
    command = [sys.executable, "-X", "utf8", str(PROJECT_DIRECTORY / "benchmarks" / script_filename), *arguments]
    markdown = subprocess.check_output(command, encoding="utf-8")
    (PUBLISHED_DIRECTORY / f"{name}.md").write_bytes(markdown.encode())


PUBLISHERS_BY_TARGET = {
    "figure1": partial(publish_rate_figure, "figure1"),
    "figure2": partial(publish_rate_figure, "figure2"),
    "table1": partial(publish_time_table, "table1"),
    "table2": partial(publish_time_table, "table2"),
    "table3": publish_table3,
    "accuracy": partial(publish_study, "accuracy", "accuracy"),
    "ablation": partial(publish_held_out_study, "ablation", ABLATION_STUDY, ["ablation"]),
    "protocols": publish_protocols,
    "one-shot": partial(publish_held_out_study, "one-shot", ONE_SHOT_STUDY, ["one-shot", "best"]),
    "mkl": publish_weight_learners,
    "photos": partial(publish_benchmark, "photos", "photos.py", "rates"),
    "hard-photos": partial(publish_benchmark, "hard-photos", "hard_photos.py"),
}


def publish_targets(targets: list[str]) -> None:
    """Publish each of `targets` from a temporary directory, in which no file can shadow a preset or a dataset."""
    for variable in "KPCA_FACE_DATA", "KPCA_FACE_MODELS":
        if os.environ.get(variable):
            os.environ[variable] = str(Path(os.environ[variable]).expanduser().absolute())
    for target in targets:
        with tempfile.TemporaryDirectory() as working_directory:
            os.chdir(working_directory)
            try:
                PUBLISHERS_BY_TARGET[target]()
            finally:
                os.chdir(PROJECT_DIRECTORY)  # Windows cannot delete the working directory.
        print(f"Published {target} in {PUBLISHED_DIRECTORY}", flush=True)


def rerun_in_venv() -> None:
    """Install kpca-face into .venv, and run this command with that Python."""
    from start import EXECUTABLE_DIRECTORY, ensure_venv, install_project

    ensure_venv()
    install_project(extras="")
    subprocess.run([str(EXECUTABLE_DIRECTORY / "python"), *sys.argv], check=True)


def main() -> None:
    """Publish the targets in `sys.argv`, and exit with the status of the first command that fails."""
    parser = argparse.ArgumentParser(description=__doc__)
    choices = [*PUBLISHERS_BY_TARGET, "all"]
    parser.add_argument("targets", nargs="+", choices=choices, metavar="TARGET", help=", ".join(choices))
    targets = parser.parse_args().targets
    if "all" in targets:
        targets = list(PUBLISHERS_BY_TARGET)
    try:
        if find_spec("kpca_face"):
            publish_targets(targets)
        else:
            rerun_in_venv()
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)


if __name__ == "__main__":
    main()
