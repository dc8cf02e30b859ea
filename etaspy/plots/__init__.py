"""Every plot; importing these modules imports plotnine."""
