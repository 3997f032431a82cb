"""The guard's side of the shell jail: its command, its policy, and the wrapping of shell calls."""
