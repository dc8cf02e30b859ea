"""etaspy."""
