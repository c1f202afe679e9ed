"""Gives each package manager a place of the worker's own for what it installs globally. Download caches stay shared.

`private` makes that folder, and the variables that lead to it. `layers` and `npm` keep what the user has installed
usable from there, and `tool_settings` finds out where that is. `shim` stands in front of the tools that variables
cannot steer. pip is steered by the run's sitecustomize.py.
"""
