"""Learn how a system moves from sparse, irregular measurements."""
