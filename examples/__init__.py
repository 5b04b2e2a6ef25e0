"""Programs that show dimred at work. Run them from the repository's root, as `python -m examples.<name>`."""
