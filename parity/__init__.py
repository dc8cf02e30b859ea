"""Compare ngmepy and etaspy with R. ``python -m parity --help`` lists the options."""
