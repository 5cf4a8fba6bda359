"""`workboard doctor`: check every part that the fleet depends on, change nothing, and say how to fix it."""
