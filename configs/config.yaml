# `pnka reproduce key=value` overrides any key, and `pnka reproduce --cfg job` prints them all.
defaults:
  - _self_
  - dataset: all
  - model: all
  - training: paper
  - perturbation: paper
  - words: published
  - executor: local
  - profile: paper

target: report # or main, extensions, a stage such as train, or an output such as figure_03
dry_run: false # list what is cached and what would run
time_limit: null # minutes; the run then stops, reports what is finished, and resumes when it is run again
plugins: [] # modules that register data sets, perturbations or studies
data_dir: data
output_dir: outputs
verify_data: true # refuse data whose checksums are not the published ones
footer: true # print the profile and the data under each figure; false for a paper

seed: 0 # the first seed; each run takes the next two
runs: 3
weights: best # analyze each model's best or last epoch
studies: null # which to run on the images, such as [similarity, perturbation]; null for all
score: pnka # or any other registered measure, such as unbiased or jaccard
kernel:
  name: linear # or rbf
  bandwidth: 1.0 # for rbf: a multiple of the median pairwise distance

ablation:
  image_fraction: 0.01 # of the test set, as a neuron's most changed images: 100 of 10,000
  neuron_fraction: 0.098 # of the layer, in each probe: 50 of 512
  random_draws: 5 # sets of random neurons for each model
  probe_images: null # training images to fit probes on; null for all
  probe_iterations: 200 # at most, for each logistic regression; a verdict's note says if that was too few
  probe_classes: null # choose neurons for at most so many classes, evenly spaced; null for all
  # Which probe decides: logistic (on standardized features), sgd, own_layer, or a number, for logistic regression on raw
  # features with so many times half the squared weights added to the mean loss.
  probe: logistic

# The attack that extension 6 trains against.
adversary:
  epsilon: 0.5
  step_size: 0.18
  steps: 7
  epoch_factor: 1.0 # multiplies the standard model's epochs

device: auto # or cpu, cuda, cuda:N
compile: null # torch.compile for training; null means on CUDA only
progress: true

hydra:
  output_subdir: null
  job:
    name: pnka
    chdir: false
  run:
    dir: ${output_dir}/${profile}
  sweep:
    dir: ${output_dir}/sweeps/${now:%Y-%m-%d_%H-%M-%S_%f}
  callbacks:
    sweep_report:
      _target_: pnka.pipeline.multirun.SweepStart
  job_logging:
    formatters:
      simple:
        format: "%(asctime)s %(message)s"
        datefmt: "%H:%M:%S"
    loggers:
      fontTools:
        level: ERROR
  help:
    app_name: pnka reproduce
    header: "Reproduce the paper: pnka reproduce [-m] profile=paper|laptop|smoke [key=value ...]"
