"""Wires coding agents up, checks the wiring, and records those that have no hooks."""
