"""What can be done about a culprit: revert it, judge a repair of it, or have an agent make one."""
