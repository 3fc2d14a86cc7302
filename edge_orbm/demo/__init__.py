"""The demo: simulated flights through a real broker, the real daemon and the dashboard."""
