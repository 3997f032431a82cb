"""HTTP requests that the executor makes: all of an agent's, and a tool's that carry a secret."""
