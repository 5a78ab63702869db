"""The same work, done with each tool. Every function that is named for a work returns its seconds."""
