"""The models as other libraries expect them. Each module needs its library installed."""
