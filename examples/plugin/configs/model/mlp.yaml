defaults: [all, _self_]

names: [mlp]
mlp:
  title: Small MLP
  builder: additions:Perceptron # called with num_classes and the arguments below
  arguments: {hidden: 32}
  rate_factor: 0.2
