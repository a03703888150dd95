"""Pictures, and sets of labelled images."""
