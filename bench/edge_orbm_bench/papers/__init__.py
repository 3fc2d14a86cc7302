"""Both papers' experiments, beside their figures."""
