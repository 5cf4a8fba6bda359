"""Where vendors write down how much quota is left."""
