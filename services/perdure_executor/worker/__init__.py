"""What runs inside a worker. It holds no credential, and nothing but a socket to its executor."""
