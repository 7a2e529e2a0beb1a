"""Where work is done. `interface` is all that the scheduler knows, and each kind of worker is one file."""
