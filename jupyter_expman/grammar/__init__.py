"""Parameters as text: on a command line, in a cell, or in the view's form."""
