"""What is asked of a state. Each kind of check is a package here, behind `Check`, and is listed in `request.KINDS`."""
