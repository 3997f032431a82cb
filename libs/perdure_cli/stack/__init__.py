"""The local stack: NATS, PostgreSQL and every service, each a process under one supervisor."""
