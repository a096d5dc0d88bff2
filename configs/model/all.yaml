names: [resnet18, vgg16, inception_v3]
resnet18: &paper
  width: 1.0 # multiplies every layer's channels
  stem_stride: 1
  min_channels: null # a floor for narrowed layers
  dropout: null # replaces Inception's 0.5
  init: null # random; or identity, which gets a deep network started in fewer epochs
  norm_bias: null # BatchNorm's first bias, if not 0; above 0, a long chain of ReLUs cuts away less of the signal
  # These multiply training.epochs, learning_rate, batch_size and augmentation.padding.
  epoch_factor: 1.0
  rate_factor: 1.0
  batch_factor: 1.0
  padding_factor: 1.0
  cifar100: {stem_stride: null, epoch_factor: null} # under a data set's name, values that replace the above on it
vgg16: *paper
inception_v3: *paper
