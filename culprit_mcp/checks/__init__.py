"""What is asked of a state: a command, a suite of tasks or a prompt's eval set, and how failures are told apart."""
