names: null # which to study, such as [blur, elastic]; null for all
blur: {kernel_size: 9, min_sigma: 0.5, max_sigma: 2.5}
elastic: {alpha: 80.0, sigma: 5.0}
attack: {epsilon: 1.0, step_size: 0.5, steps: 100} # untargeted L2 PGD
# Which model of a pair the attack aims at: first; second; both (one image, against the sum of their losses); other (the
# model that follows the pair); or each (a model sees the image that was attacked for it, so the two see other pixels).
attacked: first
