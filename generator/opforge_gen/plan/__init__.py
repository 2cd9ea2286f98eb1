"""Every decision about how a kernel runs, and no text."""
