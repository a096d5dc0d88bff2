names: [cifar10, cifar100]
source: cifar # or digits, the embedded stand-in
train_size: null # a class-balanced subset; null for all
test_size: null
folders: {} # image folders by name, as in +dataset.folders.pets=DIR dataset.names=[pets]
image_size: null # for a folder: resize and crop to this square; null keeps a common size of up to 512 pixels
channels: 3 # for a folder: 3, or 1 for gray
urls: # point these at a mirror if need be
  cifar10: https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz
  cifar100: https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz
