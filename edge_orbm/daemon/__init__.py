"""An engine with no I/O, and the MQTT, storage and health around it."""
