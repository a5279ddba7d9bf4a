# The local files, and one Weights & Biases run for each job.
name: wandb
project: fbaug
entity: null
mode: null # online or offline; by default W&B's own setting
