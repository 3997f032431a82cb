"""Answers the requests that are about one agent. Each handler is given the agent's resident."""
