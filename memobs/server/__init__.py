"""``memobs serve``: its scheduled jobs and its web server."""
