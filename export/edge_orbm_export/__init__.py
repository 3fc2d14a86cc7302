"""Snapshot to ONNX to C."""
