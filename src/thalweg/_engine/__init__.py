"""The one engine: a network as data in flat buffers, and the compiled code that trains and runs it."""
