"""What the view asks, and what it is told."""
