"""Face detection, alignment and embedding. onnxruntime is imported only when a network first runs."""
