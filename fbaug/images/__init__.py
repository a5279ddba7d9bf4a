"""Pictures and masks in memory: their modes, their foreground, and sheets of them."""
