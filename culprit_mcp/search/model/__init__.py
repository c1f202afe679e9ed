"""How runs become chances. `posterior.py` states the model. Nothing here knows of trees or decides what to run."""
