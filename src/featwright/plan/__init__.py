"""The fitted result, which is what is saved, explained and executed, and the statistics that fit it."""

from featwright.plan.plan import Aliases, Dropped, Finding, Plan

__all__ = ["Aliases", "Dropped", "Finding", "Plan"]
