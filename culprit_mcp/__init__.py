"""Finds the edit that broke a check, then reverts or repairs that edit alone."""
