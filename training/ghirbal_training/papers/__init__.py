"""The side measurements of the four papers."""
