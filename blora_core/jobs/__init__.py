"""Background work: `queue` is what callers see, and `worker` is the process that owns a device."""
