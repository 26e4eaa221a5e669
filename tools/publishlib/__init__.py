"""The code behind publish.py: what it measures, and the figures that it makes of that."""
