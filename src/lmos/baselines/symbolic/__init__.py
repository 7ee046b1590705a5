"""Equation discovery under a learned symmetry: EqSINDy and EqGP. Time is counted in steps of the grid."""
