"""Counts, proportions and densities on fields whose noise is not normal.

Neither the fields nor their mixing variables can be integrated out, so both are sampled. Normal
`sites` stand in for the responses, and Hamiltonian steps make up the difference exactly.
"""
