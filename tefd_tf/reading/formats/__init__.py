"""From files to tables of cells."""
