# @package _global_
# One pair of well-trained ResNet-18s for each data set: a night on 2 cores with native bfloat16.
defaults:
  - override /model: resnet18
  - override /training: short
  - override /perturbation: short
  - override /words: none

profile: workstation
runs: 1
training:
  epochs: 24
  batch_size: 128
model:
  resnet18:
    cifar100: {width: 0.5}
ablation:
  probe_images: 10000
adversary:
  step_size: 0.5
  steps: 1
