"""What triton.runtime.driver says about the device."""

from collections import namedtuple

from triton import _device

GPUTarget = namedtuple("GPUTarget", ["backend", "arch", "warp_size"])


class _Utilities:
    def get_device_properties(self, device):
        return {
            "max_shared_mem": _device.shared_bytes,
            "max_num_regs": 65536,
            "multiprocessor_count": _device.processors,
            "warpSize": 32,
        }


class _Driver:
    utils = _Utilities()

    def is_active(self):
        return True

    def get_current_target(self):
        return GPUTarget("cuda", _device.capability, 32)

    def get_current_device(self):
        return 0

    def get_device_capability(self, device=None):
        return divmod(_device.capability, 10)

    def get_active_torch_device(self):
        import torch

        return torch.device("cuda", 0)

    def get_device_interface(self):
        import torch

        return torch.cuda


class _Drivers:
    active = default = _Driver()


driver = _Drivers()
active = driver.active
