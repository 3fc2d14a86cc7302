"""ARINC 429: bytes to words (`align`), to values (`decoder`)."""
