# @package _global_
# Real data, narrow models and a short schedule: a few hours on 2 cores.
defaults:
  - override /training: short
  - override /perturbation: short
  - override /words: trained

profile: laptop
model:
  resnet18:
    width: 0.25
    cifar100: {stem_stride: 2, epoch_factor: 0.6}
  vgg16:
    width: 0.1875
    stem_stride: 2
    init: identity
    epoch_factor: 0.4
    rate_factor: 0.5
    batch_factor: 2.0
    padding_factor: 0.5
    cifar100: {epoch_factor: 0.8}
  # Inception's cost is in its 30 x 30 maps, which narrowing hardly touches.
  inception_v3:
    width: 0.125
    stem_stride: 3
    min_channels: 16
    dropout: 0.0
    init: identity
    norm_bias: 0.5
    epoch_factor: 0.4
    rate_factor: 0.4
    batch_factor: 2.0
    padding_factor: 0.0
ablation:
  probe_images: 10000
adversary:
  step_size: 0.5
  steps: 1
