"""Why a check that runs commands may behave otherwise in the copy than in the project."""
