"""What the trainers share: the network, the loop, run folders and loggers."""
