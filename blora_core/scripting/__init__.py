"""What the command line, the HTTP API and Python callers share: one set of options, and getting their work done."""
