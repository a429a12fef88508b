"""What tests share: tables, cases and comparisons. No test imports another test."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
