"""Opening networks in onnxruntime, which is imported on first use."""

import os
from typing import Any

from kpca_face.utils.libraries import require_library

LOG_SEVERITY_FATAL = 4


def import_onnxruntime() -> Any:
    """Return the onnxruntime module, with its telemetry disabled.

    This sets the environment variable ORT_DISABLE_TELEMETRY if it is unset. `KernelError` is raised if the library is
    unavailable.
    """
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    with require_library("onnxruntime", "running a face network"):
        import onnxruntime
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def open_session(model: bytes | str) -> Any:
    """Return a CPU `InferenceSession` for `model`, which is a serialized model or a file path.

    Each call of the session uses one thread, because callers parallelize over faces. Concurrent calls are safe.
    """
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = LOG_SEVERITY_FATAL
    options.add_session_config_entry("session.disable_quant_qdq", "1")  # Dequantizes weights once, not in every call.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
