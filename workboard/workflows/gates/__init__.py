"""The checks that stand between a row and a seat."""
