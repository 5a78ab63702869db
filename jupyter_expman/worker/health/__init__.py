"""Watches an attempt's CPU, memory, GPU and loaders, and says why it is slow or stuck."""
