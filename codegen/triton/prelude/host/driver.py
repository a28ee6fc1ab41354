"""What triton.runtime.driver says about the device.

The methods are static, so that a cache key holds only what the one that a kernel calls reads.
"""

from collections import namedtuple

from triton import _device

GPUTarget = namedtuple("GPUTarget", ["backend", "arch", "warp_size"])


class _Utilities:
    @staticmethod
    def get_device_properties(device):
        return {
            "max_shared_mem": _device.shared_bytes,
            "max_num_regs": 65536,
            "multiprocessor_count": _device.processors,
            "warpSize": 32,
        }


class _Driver:
    utils = _Utilities()

    @staticmethod
    def is_active():
        return True

    @staticmethod
    def get_current_target():
        return GPUTarget("cuda", _device.capability, 32)

    @staticmethod
    def get_current_device():
        return 0

    @staticmethod
    def get_device_capability(device=None):
        return divmod(_device.capability, 10)

    @staticmethod
    def get_active_torch_device():
        import torch

        return torch.device("cuda", 0)

    @staticmethod
    def get_device_interface():
        import torch

        return torch.cuda


class _Drivers:
    active = default = _Driver()


driver = _Drivers()
active = driver.active
