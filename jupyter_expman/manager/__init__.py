"""What a user does, one file each."""
