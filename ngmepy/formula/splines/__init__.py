"""The bases and penalties of smooths, and their form as fixed and random effects."""
