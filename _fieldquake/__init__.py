"""Private plumbing that ngmepy, etaspy and gansynth share."""
