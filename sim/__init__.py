"""What a task is, and what water does."""
