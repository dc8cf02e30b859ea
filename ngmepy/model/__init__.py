"""From a specification and data to the linear system that inference works on."""
