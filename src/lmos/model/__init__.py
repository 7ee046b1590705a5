"""The parts of a Latent Mixture of Symmetries. No pandas here."""
