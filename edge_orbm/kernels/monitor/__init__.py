"""The monitor's kernels. `step.py` tells the story of one row; `layout.py` names the memory."""
