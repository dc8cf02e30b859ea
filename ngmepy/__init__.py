"""ngmepy."""
