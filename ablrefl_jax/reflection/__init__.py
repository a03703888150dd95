"""Abductive Reflection: losses, flagging and rectification, in pure JAX."""
