"""The decisions of a pass. Each takes values and returns values, and changes nothing."""
