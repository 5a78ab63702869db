"""How a driver and its workers talk: the messages, the sockets, and Dask between nodes."""
