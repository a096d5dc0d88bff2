import subprocess
import sys

# In a process of its own, since writing cuDNN's older flag cannot be undone in full.
PROGRAM = """
import torch
from pnka.measures.precision import full_precision

def flags():
    backends = torch.backends
    return backends.cudnn.allow_tf32, backends.cuda.matmul.allow_tf32, torch.get_float32_matmul_precision()

torch.set_float32_matmul_precision("medium")
for on_cuda, expected in (False, (True, True, "medium")), (True, (False, False, "highest")):
    torch.cuda.is_initialized = lambda: on_cuda
    with full_precision(torch.device("cpu")):
        assert flags() == expected
        assert torch.backends.mkldnn.matmul.fp32_precision == "ieee"
    assert flags() == (True, True, "medium")
"""


def test_a_model_can_read_the_older_flags():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
