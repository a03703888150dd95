"""One file a task: its rules, its data and its default model."""
