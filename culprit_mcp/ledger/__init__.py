"""The stored searches, with their plans, runs and records."""
