"""`workboard doctor`: check every part that the fleet depends on, and say how to fix it."""
