"""How fast edge-orbm is on this machine: alone, beside its peers, at other sizes and on files."""
