"""What is written to disk: the model folder, its migrations, and exports."""
