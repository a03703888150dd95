"""The `ablrefl` command: its options, terminal output and exit codes."""
