"""What people keep: their libraries, how files enter them, and when files leave. No torch."""
