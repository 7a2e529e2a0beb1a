"""SVG files as pixels. `reader` is the way in, and all the rest but `confined` runs in its child process."""
