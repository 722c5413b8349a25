"""Tasks and models inside another harness, which is called the host."""
