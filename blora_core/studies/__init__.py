"""Many pictures at once. A study is only a table of requests, drawn by the ordinary jobs."""
