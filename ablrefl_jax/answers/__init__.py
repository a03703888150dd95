"""A `Solution` in the user's terms: as JSON, as text, and laid out for a page or a picture."""
