# @package _global_
# What `pnka study` and `study_models` start from: the paper's settings, with limits that keep the probes quick.
defaults:
  - override /words: none

profile: study
ablation:
  probe_images: 10000
  probe_classes: 10
