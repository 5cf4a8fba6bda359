"""The page of `workboard web`: anyone who may reach it reads the board, and a paired browser acts on it."""
