"""From stamps to runs of evenly spaced rows."""
