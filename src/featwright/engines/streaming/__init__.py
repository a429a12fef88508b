"""The engine for Polars LazyFrames: the in-memory engine, run on one batch of rows after another."""

from featwright.engines.streaming.stream import Stream

__all__ = ["Stream"]
