"""Scripts that rebuild what is in `assets/`."""
