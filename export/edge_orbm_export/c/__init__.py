"""An exported ONNX graph as C99 with no heap, for one row at a time."""

from edge_orbm_export.c.files import SIGNATURE, to_c

__all__ = ["SIGNATURE", "to_c"]
