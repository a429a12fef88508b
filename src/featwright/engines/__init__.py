"""Engines execute plans, and compute the statistics that fit them."""
