# Files in each run's folder, and a progress bar. Nothing is uploaded.
name: local
