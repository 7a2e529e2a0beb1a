"""Everything that touches SDXL. It knows nothing of people, jobs or the library."""
