"""The methods that lmos is compared with, behind one fit/predict interface."""
