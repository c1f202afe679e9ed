"""What is searched: recorded edits or commits, their diffs, and the trees made by undoing them."""
