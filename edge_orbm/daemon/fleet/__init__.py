"""Signed models over MQTT, and the daemon that runs them on onnxruntime, with no Numba."""
