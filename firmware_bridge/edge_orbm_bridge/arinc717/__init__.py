"""ARINC 717: bytes to subframes (`sync`), placed in time (`timeline`), to values (`decoder`)."""
