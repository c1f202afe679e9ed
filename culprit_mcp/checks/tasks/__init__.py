"""What suites and prompts share: both are many noisy tasks, judged by their pass rates."""
