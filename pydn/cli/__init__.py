"""The command line: each module parses its flags, calls a task and prints."""
