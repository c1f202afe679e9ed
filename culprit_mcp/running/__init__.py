"""Where a check runs: worktrees, their environment, processes, workers and the ledger."""
