"""Background work. `queue` is what callers see, `worker` owns a device, and `ownership` and `keeping` are the rules."""
