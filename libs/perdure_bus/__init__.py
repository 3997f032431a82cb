"""NATS and PostgreSQL plumbing, and the skeleton that every service is built on."""
