# Your own embeddings: words=own words.baseline=FILE 'words.debiased=[FILE,FILE]'
defaults: [trained, _self_]

source: own
runs: 1
