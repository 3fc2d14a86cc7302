"""Recorded files to rows: CSV and TSV, JSON Lines, Parquet, G1000 logs and DASHlink flights."""

from edge_orbm.ingest.files.channels import find_channels
from edge_orbm.ingest.files.options import ReadOptions
from edge_orbm.ingest.files.recording import Recording

__all__ = ["ReadOptions", "Recording", "find_channels"]
