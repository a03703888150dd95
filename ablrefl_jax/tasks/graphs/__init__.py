"""What the clique and independent-set tasks share."""
