"""What can make a score untrue: columns that give the target away, and new rows unlike the old."""
