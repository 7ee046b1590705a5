"""The default model: commuting experts on planes, driven by noise, and conditioned on the readings by smoothing."""
