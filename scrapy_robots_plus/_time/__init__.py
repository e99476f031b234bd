"""The clock, and waiting by it."""
