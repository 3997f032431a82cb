"""Proxies for models' APIs: the traffic passes as it comes, and a redacted copy is recorded."""
