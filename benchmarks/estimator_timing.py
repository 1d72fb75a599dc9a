"""Print the median seconds that `CombinedKernelPCA` and scikit-learn's `KernelPCA` take to fit and transform.

Usage: python benchmarks/estimator_timing.py TRAINING_SAMPLE_COUNT

ratios.py runs this in a separate process, so that its own peak memory stays low.
"""

import statistics
import sys
import time

from sklearn.decomposition import KernelPCA

from kpca_face.datasets.sources.synthetic import generate_faces
from kpca_face.sklearn import CombinedKernelPCA

TRAINING_IMAGES_PER_PERSON = 10  # Each person has as many test images.
COMPONENT_COUNT = 100
SIGMA2 = 30
MIN_ARPACK_SAMPLE_COUNT = 2000  # For fewer training samples, `KernelPCA` uses its dense solver.
ROUND_COUNT = 3
BLAS_IDLE_SECONDS = 0.3  # Until the BLAS threads of the previous estimator stop spinning.


def main() -> None:
    sample_count = int(sys.argv[1])
    person_count = sample_count // TRAINING_IMAGES_PER_PERSON
    faces = generate_faces(person_count, 2 * TRAINING_IMAGES_PER_PERSON, size=(48, 48), seed=5)
    samples = faces.images.reshape(len(faces), -1) / 255
    solver = "dense" if sample_count < MIN_ARPACK_SAMPLE_COUNT else "arpack"
    estimators = [
        CombinedKernelPCA("gaussian", threshold=1, sigma2=SIGMA2, n_components=COMPONENT_COUNT),
        KernelPCA(COMPONENT_COUNT, kernel="rbf", gamma=1 / (2 * SIGMA2), eigen_solver=solver),
    ]
    durations = {estimator: [] for estimator in estimators}
    for _ in range(ROUND_COUNT):
        for estimator in estimators:
            time.sleep(BLAS_IDLE_SECONDS)
            start_time = time.perf_counter()
            estimator.fit(samples[::2]).transform(samples[1::2])
            durations[estimator].append(time.perf_counter() - start_time)
    print(*map(statistics.median, durations.values()))


if __name__ == "__main__":
    main()
