"""The types that everything shares: runs, the schema, reading options and folds."""
