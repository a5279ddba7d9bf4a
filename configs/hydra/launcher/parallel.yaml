# python train.py -m hydra/launcher=parallel hydra.launcher.n_jobs=4 ...
# Several jobs on this machine. Each takes the GPU with the most memory to spare.
defaults: [joblib, _self_]

n_jobs: 2
batch_size: 1
