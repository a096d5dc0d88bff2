# Ready stages run side by side in worker processes.
name: local
workers: null # null: workers_per_gpu for each GPU, or 6 on the CPU; at most one for each core and each 3 GB of memory
workers_per_gpu: 3 # at most: a card gets a worker for each 3 GB, and runs as many trainings as fit
threads: null # for each worker; null divides the cores among them
slurm: null
