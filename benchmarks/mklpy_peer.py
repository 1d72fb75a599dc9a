"""MKLpy's side of benchmarks/mkl.py. It runs in MKLpy's own environment, and imports nothing from kpca-face.

It reads one JSON request per line from stdin, and writes one JSON response per line to stdout. A request has a
`task`, the `path` of an .npz file of kernel matrices, and the task's further arguments.
"""

import json
import sys
import time
import warnings

import numpy as np
import torch
from MKLpy.algorithms import CKA, PWMK, AverageMKL, EasyMKL, FHeuristic
from sklearn.svm import SVC

SVM_PENALTY = 1000  # MKLpy's default for its SVM.
LEARNER_FACTORIES = {
    "AverageMKL": AverageMKL,
    "EasyMKL": lambda: EasyMKL(lam=0.1, learner=SVC(C=SVM_PENALTY)),
    "FHeuristic": FHeuristic,
    "CKA": CKA,
    "PWMK": lambda: PWMK(cv=2),  # There are as few as 2 images per person.
}


def count_errors(arrays, learner):
    """Return the number of test images that `learner` misclassifies, with an SVM for each person against the rest."""
    model = LEARNER_FACTORIES[learner]()
    model.fit(list(torch.from_numpy(arrays["train"])), torch.from_numpy(arrays["train_labels"]))
    predictions = model.predict(list(torch.from_numpy(arrays["test"])))
    return int(np.count_nonzero(predictions != arrays["test_labels"]))


def learn_easymkl_weights(arrays, easymkl_lambda):
    """Return the mean of EasyMKL's weights for each person against the rest, and the CPU seconds. No SVM is fitted."""
    matrices = list(torch.from_numpy(arrays["train"]))
    labels = torch.from_numpy(arrays["train_labels"])
    start_time = time.process_time()
    class_weights = []
    for label in labels.unique():
        solution = EasyMKL(lam=easymkl_lambda).combine_kernels(matrices, (labels == label).long())
        class_weights.append(solution.weights)
    seconds = time.process_time() - start_time
    return {"weights": torch.stack(class_weights).mean(dim=0).tolist(), "seconds": seconds}


def serve_requests():
    """Answer requests until stdin is closed."""
    warnings.simplefilter("ignore")  # MKLpy uses deprecated functions of torch.
    tasks = {task.__name__: task for task in (count_errors, learn_easymkl_weights)}
    for line in sys.stdin:
        request = json.loads(line)
        task = tasks[request.pop("task")]
        with np.load(request.pop("path")) as arrays:
            print(json.dumps(task(arrays, **request)), flush=True)


if __name__ == "__main__":
    serve_requests()
