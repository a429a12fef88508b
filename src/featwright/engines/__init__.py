"""Engines execute plans. The Polars engine also answers the statistics that fit them."""
