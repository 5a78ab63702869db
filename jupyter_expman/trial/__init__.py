"""What users' code touches: `Trial`, checkpoints, files and staging."""
