"""Trains, calibrates and evaluates Ghirbal's models."""
