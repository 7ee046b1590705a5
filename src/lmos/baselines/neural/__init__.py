"""The paper's seven neural baselines (Appendix C): a file for each, and one way to train them all."""
