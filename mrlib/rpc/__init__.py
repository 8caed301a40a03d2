"""XML-RPC between our processes: the server, its lifeline, and what goes on the wire."""
