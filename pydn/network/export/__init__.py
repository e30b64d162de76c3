"""ONNX export. The plan's ops are evaluated on symbols, which record ONNX nodes in place of computing."""
