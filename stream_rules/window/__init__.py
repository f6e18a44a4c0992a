"""Events into baskets and sessions; what enters and leaves the window."""
