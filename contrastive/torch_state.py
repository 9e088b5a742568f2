"""torch's global state, set for our own work and then given back as it was."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch

_CPU = torch.device("cpu")


@contextmanager
def own_torch_state(seed: int | None = None, device: torch.device = _CPU) -> Iterator[None]:
    """Gradients on, autocast off, and new tensors in full float32 on the CPU, whatever the caller has set.

    With a `seed`, torch's generators for the CPU and for `device` start from it. The number of threads and a request
    for deterministic algorithms stay the caller's. It is also a decorator: `@own_torch_state()`.
    """
    with ExitStack() as stack:

        def change(setter: Callable[[Any], object], found: object, *wanted: object) -> None:
            # These are shared by all threads, so they are touched only where they must be.
            if found not in wanted:
                stack.callback(setter, found)
                setter(wanted[0])

        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        # With no cache: a module's own autocast, nested in another, would keep the casts of its first weights.
        stack.enter_context(torch.autocast("cpu", enabled=False, cache_enabled=False))
        if torch.is_autocast_enabled("cuda"):
            stack.enter_context(torch.autocast("cuda", enabled=False))
        if not torch.empty(0).is_cpu:
            stack.enter_context(_CPU)
        change(torch.set_default_dtype, torch.get_default_dtype(), torch.float32)
        if hasattr(torch.backends.mkldnn, "matmul"):  # from torch 2.9, where the older getter below can raise
            for backend in (torch.backends.mkldnn.matmul, torch.backends.cuda.matmul):
                change(partial(setattr, backend, "fp32_precision"), backend.fp32_precision, "ieee", "none")
        else:
            change(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision(), "highest")
        if seed is not None:
            stack.enter_context(torch.random.fork_rng(devices=[device] if device.type == "cuda" else []))
            torch.default_generator.manual_seed(seed)
            if device.type == "cuda":
                with torch.cuda.device(device):
                    torch.cuda.manual_seed(seed)
        yield
