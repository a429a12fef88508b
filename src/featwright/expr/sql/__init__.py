"""The operators' SQL forms, and the three dialects that they are written in."""
