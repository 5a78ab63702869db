"""What the adapters for other people's training loops share."""
