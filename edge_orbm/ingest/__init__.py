"""Bytes to samples to rows: payload formats, recorded files and row assembly."""
