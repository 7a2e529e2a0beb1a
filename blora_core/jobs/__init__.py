"""Background work. Callers see `queue`, and `scheduler` gives it out by the rules in `ownership` and `turns`."""
