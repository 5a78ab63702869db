"""What an attempt really got: its parameters, the data that it read, and its packages."""
