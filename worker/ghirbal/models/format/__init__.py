"""What a model folder holds, and how it is read and written."""
