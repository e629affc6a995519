"""From files to validated `Runs`, and from `Runs` to windows and splits."""
