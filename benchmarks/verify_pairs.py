"""Print the error rates of `verify` on LFW's pairs of people who were not used to fit its threshold.

python benchmarks/verify_pairs.py [PAIRS_PER_KIND]
"""

import random
import sys
from pathlib import Path

import kpca_face
from cutoffs import is_calibration_person
from harness import resolve_data_directory
from photo_common import SEED


def read_held_out_pairs(lfw_directory: Path) -> list[tuple[Path, Path]]:
    """Return the pairs in pairs.txt that include no calibration person."""
    pairs = []
    for line in (lfw_directory / "pairs.txt").read_text(encoding="utf-8").splitlines()[1:]:
        fields = line.split()
        if len(fields) == 3:
            fields.insert(2, fields[0])
        names = fields[::2]
        if any(is_calibration_person(name, len(list((lfw_directory / name).iterdir()))) for name in names):
            continue
        first, second = (
            lfw_directory / name / f"{name}_{int(number):04}.jpg"
            for name, number in zip(names, fields[1::2], strict=True)
        )
        pairs.append((first, second))
    return pairs


def print_verdict_counts(description: str, pairs: list[tuple[Path, Path]]) -> None:
    """Print how many of `pairs` are accepted, rejected and refused with an error."""
    verdicts = []
    for first, second in pairs:
        try:
            verdicts.append(kpca_face.verify_pair(first, second).same)
        except kpca_face.UserError as error:
            print(error, file=sys.stderr)
    print(
        f"{description}: {verdicts.count(True)} accepted, {verdicts.count(False)} rejected "
        f"and {len(pairs) - len(verdicts)} refused, of {len(pairs)}"
    )


def main() -> None:
    max_pair_count = int(sys.argv[1]) if len(sys.argv) > 1 else None
    pairs = read_held_out_pairs(resolve_data_directory() / "lfw")
    random.Random(SEED).shuffle(pairs)
    genuine_pairs = [(first, second) for first, second in pairs if first.parent == second.parent]
    impostor_pairs = [(first, second) for first, second in pairs if first.parent != second.parent]
    print_verdict_counts("same person", genuine_pairs[:max_pair_count])
    print_verdict_counts("different people", impostor_pairs[:max_pair_count])


if __name__ == "__main__":
    main()
