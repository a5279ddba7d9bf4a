# python train.py -m hydra/launcher=slurm hydra.launcher.partition=NAME ...
# One Slurm job for each. A job that runs out of time or is pre-empted is requeued, and resumes.
defaults: [submitit_slurm, _self_]

gpus_per_node: 1
cpus_per_task: 4
mem_gb: 32
timeout_min: 240
max_num_timeout: 20
