"""From a fitted model to a state estimator, a planner and a simulator."""
