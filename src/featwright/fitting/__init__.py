"""How steps are fitted: what they see, what they hand back, and the passes that answer them."""
