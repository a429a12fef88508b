"""Making a run: from a table to compared models, a score and a final fit."""
