"""`workboard doctor`: look at every part that the fleet depends on, change nothing, and say what mends each."""
