"""One function for each thing that a user can ask. The command line, the server and the Python API call these."""
