# Later entries override earlier ones, and the command line overrides all.
defaults:
  - _self_
  - augment: fbaug
  - masks: u2net
  - model: resnet18
  - logger: local
  - task: pacs
  - budget: paper
  - optional task@_global_: ${budget}/${task}
  - recipe: paper
  - optional recipe@_global_: ${recipe}/${budget}/${task}
  - experiment: demo
  - override hydra/job_logging: none

seed: 0
output_dir: outputs
device: auto # the GPU with the most free memory, or else the CPU; or cpu, cuda, cuda:1
precision: auto # bf16 where the hardware has it; or fp32, bf16
dry_run: false # list the cells that are done and left, and train nothing

hydra:
  job:
    name: fbaug
    chdir: false
  output_subdir: null # each cell's folder holds its config
  run:
    dir: .
  sweep:
    dir: ${output_dir}/sweeps/${now:%Y-%m-%d_%H-%M-%S}
    subdir: .
  help:
    app_name: fbaug train
