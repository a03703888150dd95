"""The batched driver: a function of one instance, on any number of them and on all devices."""
