"""Both ends of a call to Triton."""
