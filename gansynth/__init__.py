"""gansynth."""
