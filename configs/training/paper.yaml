# The paper's recipe. Where it is silent, the CIFAR defaults of the robustness package.
epochs: 150
batch_size: 128
learning_rate: 0.1
momentum: 0.9
weight_decay: 5.0e-4 # on every parameter
schedule: steps # or triangle: a linear warm-up, then a linear decay to 0
step_epochs: 50
step_factor: 0.1
warmup: 0.2 # the share of a triangle that rises
augmentation:
  padding: 4 # zero-pad, then crop
  flip: true
  jitter: 0.25 # brightness, contrast and saturation
  rotation: 2.0 # degrees
validate_every: 5 # epochs; the last is always checked
holdout: 0.0 # the share of training images that picks the best epoch; at 0 the test set does
snapshots: 5 # log-spaced epochs whose weights are kept
adversary: null # an attack to train every model against: {epsilon: ..., step_size: ..., steps: ...}
precision: auto # mixed where the hardware has it; or float32, bfloat16, float16
