"""A model with its optimizer: one training step, and the state that resuming needs."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from submitit.core.utils import UncompletedJobError
from torch import Tensor
from torch.nn import functional as F

from pnka.engine.runtime import Runtime
from pnka.models.inference import as_pixels
from pnka.models.network import Network
from pnka.models.training.recipe import Recipe

MOST_COMPILERS = 4  # each is a process with memory of its own, and torch would start up to 32 for every worker

log = logging.getLogger(__name__)

LossFunction = Callable[[Network, Tensor, Tensor], tuple[Tensor, Tensor]]


def loss_and_hits(model: Network, pixels: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    logits = model(pixels)
    return F.cross_entropy(logits, labels), (logits.argmax(dim=1) == labels).sum()


class Learner:
    def __init__(self, model: Network, recipe: Recipe, runtime: Runtime) -> None:
        self.model, self._recipe, self._runtime = model.placed(runtime.device), recipe, runtime
        self._dtype = runtime.training_dtype(recipe.precision)
        self._scaler = torch.amp.GradScaler(runtime.device.type, enabled=self._dtype == torch.float16)
        self._optimizer = torch.optim.SGD(
            model.parameters(), recipe.learning_rate, recipe.momentum, weight_decay=recipe.weight_decay, fused=True
        )
        # The scaler then skips a step that overflowed, where CUDA's fused kernel is reported to spoil the momentum.
        self._optimizer._step_supports_amp_scaling = False
        # Made here rather than loaded: the fused kernel needs each buffer laid out like its channels-last parameter.
        self._momentum = {name: torch.zeros_like(parameter) for name, parameter in model.named_parameters()}
        for name, parameter in model.named_parameters():
            self._optimizer.state[parameter]["momentum_buffer"] = self._momentum[name]
        self._accelerate = runtime.compile
        self._compiled: LossFunction | None = None

    def step(self, pixels: Tensor, labels: Tensor, learning_rate: float) -> Tensor:
        """Return the summed loss and the number of hits as one tensor, without waiting for the device."""
        if self._recipe.adversary is not None:
            with self._runtime.autocast(self._dtype):
                pixels = self._recipe.adversary(self.model.eval(), pixels, labels)
            pixels = as_pixels(pixels, self._runtime.device)
        if not self.model.training:
            self.model.train()
        # An epoch's short last batch runs eagerly, which saves compiling a second graph.
        accelerated = self._accelerate and len(labels) == self._recipe.batch_size
        totals = self._try_compiled(pixels, labels) if accelerated else None
        if totals is None:
            totals = self._backpropagate(loss_and_hits, pixels, labels)
        self._optimizer.param_groups[0]["lr"] = learning_rate
        self._scaler.step(self._optimizer)
        self._scaler.update()
        return totals

    def _try_compiled(self, pixels: Tensor, labels: Tensor) -> Tensor | None:
        try:
            if self._compiled is None:
                self._runtime.observed["compile"] = True
                self._compiled = _compiled_loss(self._runtime.device)
            torch.compiler.cudagraph_mark_step_begin()
            with _autotuned_convolutions():
                return self._backpropagate(self._compiled, pixels, labels)
        except Exception as error:  # compilers fail in many ways, and none is worth a user's run
            if stop := _not_the_compilers_fault(error):
                raise stop from None
            log.warning("torch.compile failed, so training goes on in eager mode: %s", str(error).strip()[:300])
            self._accelerate = self._runtime.observed["compile"] = False
            return None

    def _backpropagate(self, loss_function: LossFunction, pixels: Tensor, labels: Tensor) -> Tensor:
        self._optimizer.zero_grad()
        with self._runtime.autocast(self._dtype):
            loss, hits = loss_function(self.model, pixels, labels)
        self._scaler.scale(loss).backward()
        return torch.stack([loss.detach() * len(labels), hits])

    def has_finite_weights(self) -> bool:
        # One answer for all tensors, since each answer waits for its turn on a shared card.
        return bool(torch.cat([tensor.flatten() for tensor in self.model.state_dict().values()]).isfinite().all())

    def weights(self) -> dict[str, Tensor]:
        return _portable(self.model.state_dict())

    def optimizer_state(self) -> dict[str, Tensor]:
        scaler = {f"scaler.{name}": torch.tensor(value) for name, value in self._scaler.state_dict().items()}
        return _portable(self._momentum | scaler)

    def restore(self, weights: dict[str, Tensor], optimizer_state: dict[str, Tensor]) -> None:
        self.model.load_state_dict(weights)
        for name, buffer in self._momentum.items():
            buffer.copy_(optimizer_state[name])
        scaler = {n.removeprefix("scaler."): v.item() for n, v in optimizer_state.items() if n.startswith("scaler.")}
        if scaler:
            self._scaler.load_state_dict(scaler)


def _compiled_loss(device: torch.device) -> LossFunction:
    from torch._inductor import config  # takes a second, which an eager run can save

    config.compile_threads = min(torch.get_num_threads(), MOST_COMPILERS)
    torch.compiler.reset()  # a process trains many models, and each would count against the recompile limit
    # At batch 128 a GPU waits on kernel launches, which CUDA graphs remove.
    mode = "reduce-overhead" if device.type == "cuda" else None
    return torch.compile(loss_and_hits, fullgraph=True, dynamic=False, mode=mode)


@contextmanager
def _autotuned_convolutions() -> Iterator[None]:
    """cuDNN's search takes seconds for each input shape, which only a step that is worth compiling earns back."""
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before


def _not_the_compilers_fault(error: BaseException | None) -> BaseException | None:
    """A lack of memory, or the end of a Slurm job's time. The compiler wraps both in errors of its own."""
    while error is not None and not isinstance(error, torch.OutOfMemoryError | MemoryError | UncompletedJobError):
        error = error.__cause__ or error.__context__
    return error


def _portable(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
