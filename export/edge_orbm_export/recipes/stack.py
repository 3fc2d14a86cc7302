"""A stack's graph: rows to features."""

from edge_orbm_export.layers import encoder_recipe

recipe = encoder_recipe
