"""The one training loop, with its schedules, inputs and arms; and training with labels."""
