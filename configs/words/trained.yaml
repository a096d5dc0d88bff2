source: trained
reference: sembias # the set that the figures place words against: sembias or vocabulary
runs: 3 # independent trainings of every embedding
baseline: null # these two are for words=own
debiased: []

corpus: null # any plain or compressed English text; null downloads text8
counting:
  window: 10 # words on either side, weighted by 1 / distance
  min_count: 100
  listed_min_count: 5 # for the words of SemBias and the other lists, many of which are rare
  max_words: 30000 # bounds the memory
glove:
  dimensions: 96
  epochs: 10
  learning_rate: 0.05
gp:
  autoencoder_epochs: 500
  autoencoder_learning_rate: 2.0e-4
  head_epochs: 14
  joint_epochs: 5
  joint_learning_rate: 0.1
  debiasing_weight: 1.0e-4 # each run also trains a control with this at 0

urls: # each is one address, or a list to try in turn
  text8: https://mattmahoney.net/dc/text8.zip
  gn: https://raw.githubusercontent.com/uclanlp/gn_glove/7e0c7cabb67875bef76b0d3026846e1c2029c860
  gp: https://raw.githubusercontent.com/kanekomasahiro/gp_debias/d95d18a1b44ab3823874d866d8011d4e7d57d566
  glove: https://drive.google.com/uc?id=1jrbQmpB5ZNH4w54yujeAvNFAfVEG0SuE
  gn_glove: https://drive.google.com/uc?id=1v82WF43w-lE-vpZd0JC1K8WYZQkTy_ii
  gp_glove: https://drive.google.com/uc?id=12VK2-BpLAg_-VPVl_wcLBZbzd9wcwyqN
  gp_gn_glove: https://drive.google.com/uc?id=1Rn--1pxjBhyp5os7zw75VB-YQUHXcfgF
