"""From an agency's file to the events that a model is fitted to."""
