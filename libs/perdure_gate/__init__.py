"""What an agent may do, and the files that say so. It takes values and returns values: no I/O."""
