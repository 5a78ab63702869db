"""Starting work: a submission, a resume, an evaluation, or a tracked training."""
