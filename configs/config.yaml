# An experiment names one preset, which holds all of its values. Later entries of this list override earlier ones,
# and the command line overrides them all. `python train.py ... --cfg job --resolve` prints the result.
defaults:
  - _self_
  - logger: local
  - budget: paper
  - preset: ???
  - model: null
  - data: null
  - method: adacontrast
  - recipe: paper
  - experiment: demo
  - override hydra/job_logging: none

seed: 0
output_dir: outputs
device: auto # the GPU with the most free memory, or else the CPU; or cpu, cuda, cuda:1
precision: auto # bf16 where the hardware has it; or fp32, bf16
compile: false # on a GPU, torch.compile the backbone: a slower start, and faster steps
dry_run: false # list the runs that are done and left, and train nothing

# An experiment sets these two for all of the paper's arms. The files in augment/ read them.
rho: 0.5 # the chance that an image is augmented
shuffle_empty: true # whether an image whose mask is empty is shuffled too

augment:
  name: ${hydra:runtime.choices.augment} # an arm is named after its file

masks:
  name: ${hydra:runtime.choices.masks}
  size: 512 # of the segmenter's input, unless the preset or the segmenter's file sets another
  root: null # a folder of masks that exist; then nothing is predicted
  foreground: null # the values of those masks that are foreground, such as [1,3] for trimaps
  beside: false # use DIR_masks for the images in DIR, if that folder exists

hydra:
  job:
    name: fbaug
    chdir: false
  output_subdir: null # each run's folder holds its config
  run:
    dir: .
  sweep:
    dir: ${output_dir}/sweeps/${now:%Y-%m-%d_%H-%M-%S}
    subdir: .
  help:
    app_name: fbaug train
