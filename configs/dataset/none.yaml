# No image studies: the word study alone.
defaults: [all, _self_]

names: []
