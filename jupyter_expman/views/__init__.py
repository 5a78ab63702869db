"""Tables and curves as data, for every face of the product."""
