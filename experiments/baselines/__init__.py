"""The methods that the papers compare with, on the library's own loop."""
