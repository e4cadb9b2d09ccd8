"""Model folders, and the scorers that turn text into probabilities."""
