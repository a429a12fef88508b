"""Numerical routines on arrays, for the steps that learn from a sample and for discovery."""
