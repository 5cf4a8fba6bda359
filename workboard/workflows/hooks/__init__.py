"""What happens when an agent's terminal calls `workboard hook`."""
