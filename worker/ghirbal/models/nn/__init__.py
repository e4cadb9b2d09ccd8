"""The torch networks. Only training and the GPU engine import them."""
