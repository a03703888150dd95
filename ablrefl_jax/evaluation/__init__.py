"""The one evaluator, and the simple controls that it sets beside a network."""
