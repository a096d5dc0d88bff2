"""Numbers printed in arXiv 2305.19294v1. They appear only in columns marked as the paper's."""

# Table 2: seeds 0 to 5.
ACCURACY = {
    ("cifar10", "resnet18"): (0.9508, 0.9463, 0.9528, 0.9488, 0.9507, 0.9486),
    ("cifar10", "vgg16"): (0.9349, 0.9341, 0.9362, 0.9351, 0.9308, 0.9359),
    ("cifar10", "inception_v3"): (0.9495, 0.9493, 0.9504, 0.9472, 0.9476, 0.9518),
    ("cifar100", "resnet18"): (0.7713, 0.7729, 0.7722, 0.7722, 0.7763, 0.7719),
    ("cifar100", "vgg16"): (0.7293, 0.7295, 0.7298, 0.7284, 0.7338, 0.7287),
    ("cifar100", "inception_v3"): (0.7850, 0.7836, 0.7892, 0.7926, 0.7888, 0.7910),
}

# Table 3: CKA and its spread, then mean PNKA and its spread.
SIMILARITY = {
    ("cifar10", "resnet18"): (0.925, 0.005, 0.925, 0.022),
    ("cifar10", "vgg16"): (0.895, 0.013, 0.893, 0.039),
    ("cifar10", "inception_v3"): (0.916, 0.001, 0.915, 0.023),
    ("cifar100", "resnet18"): (0.741, 0.000, 0.733, 0.033),
    ("cifar100", "vgg16"): (0.658, 0.010, 0.668, 0.049),
    ("cifar100", "inception_v3"): (0.798, 0.009, 0.792, 0.032),
}

CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")

# Table 1's random row, by class. Table 4 prints other numbers for it.
RANDOM_PROBE = (0.962, 0.959, 0.909, 0.822, 0.962, 0.898, 0.926, 0.934, 0.954, 0.961)

# Table 4: accuracy on the class that the neurons were chosen for. Table 1 repeats the PNKA rows.
TARGET_PROBES = {
    ("pnka", "most"): (0.994, 0.996, 0.994, 0.983, 0.997, 0.982, 0.990, 0.996, 0.991, 0.989),
    ("activation", "most"): (0.997, 0.992, 0.991, 0.985, 0.997, 0.968, 0.993, 0.996, 0.995, 0.993),
    ("pnka", "least"): (0.596, 0.423, 0.018, 0.000, 0.000, 0.263, 0.000, 0.000, 0.000, 0.176),
    ("activation", "least"): (0.670, 0.324, 0.000, 0.000, 0.000, 0.326, 0.000, 0.000, 0.020, 0.270),
}

# Table 5 as counts of SemBias's 440 lines: definition, stereotype, neutral.
SEMBIAS_LINES = 440
SEMBIAS = {"GloVe": (353, 48, 39), "GN-GloVe": (430, 6, 4), "GP-GloVe": (371, 35, 34), "GP-GN-GloVe": (433, 5, 2)}
