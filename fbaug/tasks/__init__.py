"""What an experiment runs: classifying, adapting, and benchmarks of domains."""
