"""Steps on one batch, launched through steptune.h, drive the loss down."""

import ctypes
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np
import pytest
from steptune.library import ALIGNMENT, Device, Phase, Plan

SEQ, STEPS = 32, 8
SIZES = "hidden:64+ffn:128+vocab:96+heads:2+kv_heads:1"


class HostMemory:
    def __init__(self):
        self.arrays = []

    def allocate(self, size):
        self.arrays.append(np.full(size + ALIGNMENT, 0xFF, np.uint8))
        return self.arrays[-1].ctypes.data + -self.arrays[-1].ctypes.data % ALIGNMENT

    copy = staticmethod(ctypes.memmove)


class GpuMemory:
    """In the first GPU's primary context. It is small, and lasts until the process ends."""

    def __init__(self):
        self.driver, context = ctypes.CDLL("libcuda.so.1"), c_void_p()
        assert self.driver.cuInit(0) == 0
        assert self.driver.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
        assert self.driver.cuCtxSetCurrent(context) == 0

    def allocate(self, size):
        address = c_uint64()
        assert self.driver.cuMemAlloc_v2(byref(address), c_size_t(size + 1)) == 0
        assert self.driver.cuMemsetD8_v2(address, 0xFF, c_size_t(size)) == 0
        return address.value

    def copy(self, to, source, size):
        assert self.driver.cuMemcpy(c_uint64(to), c_uint64(source), c_size_t(size)) == 0


def losses_of(device, text):
    memory = HostMemory() if device == "cpu" else GpuMemory()
    plan = Plan(Device(device), f"step batch=1 seq={SEQ} {text}")
    addresses = {buffer.name: memory.allocate(buffer.size) for buffer in plan.buffers}
    workspace = memory.allocate(plan.workspace_bytes)
    tokens = np.random.default_rng(0).integers(0, 96, SEQ + 1, np.int32)
    memory.copy(addresses["tokens"], tokens.ctypes.data, 4 * SEQ)
    memory.copy(addresses["labels"], tokens[1:].ctypes.data, 4 * SEQ)

    losses = np.zeros(STEPS, np.float32)
    plan.launch(Phase.SETUP, list(addresses.values()), workspace)
    for step in range(STEPS):
        plan.launch(Phase.FORWARD, list(addresses.values()), workspace)
        memory.copy(losses[step:].ctypes.data, addresses["loss"], 4)
    return losses


@pytest.mark.parametrize("keys", ["learning_rate=0.003", "lora_rank=8 learning_rate=0.01"])
@pytest.mark.parametrize(
    "step",
    [
        f"model=tiny+{SIZES} precision=bf16",
        f"model=tiny+{SIZES} precision=fp8 scaling=delayed",
        f"model=tiny+{SIZES} precision=nvfp4",
        f"model=tiny-hybrid+{SIZES}+key_heads:1+value_heads:1 precision=fp8 checkpointing=true",
    ],
)
def test_the_loss_falls(step, keys, device):
    losses = losses_of(device, f"{step} {keys}")
    assert losses[0] > np.log(96) - 0.2, losses
    assert (losses[2:] < losses[:-2]).all(), losses
    assert losses[-1] < losses[0] - 1.5, losses


def test_without_a_learning_rate_it_stays(device):
    assert len(set(losses_of(device, f"model=tiny+{SIZES} precision=bf16 learning_rate=0"))) == 1
