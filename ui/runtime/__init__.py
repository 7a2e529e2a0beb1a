"""What runs the page: its events, the saved workspace and the signed links."""
