# Ready stages run side by side in worker processes.
name: local
workers: null # null: workers_per_gpu for each visible GPU, or one for each core up to 6, as memory allows
workers_per_gpu: 3 # at most: a card gets a worker for each 3 GB, and runs as many trainings as fit
threads: null # for each worker; null divides the cores among them
slurm: null
