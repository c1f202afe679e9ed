"""One function for each thing that a user can ask. The command line and the server only call these."""
