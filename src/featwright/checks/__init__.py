"""What can make a score untrue: leaks, rows that depend on each other, and new rows unlike the old."""
