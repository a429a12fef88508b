"""Results as people read them. Everything here only renders what was computed elsewhere."""
