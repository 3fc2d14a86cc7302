"""The dashboard and the flight report."""
