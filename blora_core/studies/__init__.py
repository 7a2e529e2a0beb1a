"""Many pictures at once. A study is only a table of recipes, drawn by the ordinary jobs."""
