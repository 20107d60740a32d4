"""The answer feed: pull a task, ask one AI platform, deliver and bill once."""
