"""What a model learned, and what the data shows: modes, gates, latent paths, stability and surprises."""
