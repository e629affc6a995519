"""From columns of cells to sensors."""
