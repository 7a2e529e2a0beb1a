"""Rebuilds `assets/mini`: run `python -m tools.mini_model --help`."""
