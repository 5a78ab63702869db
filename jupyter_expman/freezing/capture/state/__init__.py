"""What a notebook has changed outside its own variables: in its own modules, and in libraries."""
