"""Avionics buses and serial devices to MQTT."""
