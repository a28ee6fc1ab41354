"""torch.cuda, for the one device that a runtime has."""

from triton import _device


class _Properties:
    name = _device.name
    major = _device.capability // 10
    minor = _device.capability % 10
    multi_processor_count = _device.processors
    total_memory = _device.memory_bytes
    L2_cache_size = _device.l2_bytes
    warp_size = 32
    regs_per_multiprocessor = 65536
    max_threads_per_block = 1024
    max_threads_per_multi_processor = {75: 1024, 80: 2048, 90: 2048, 100: 2048, 103: 2048}.get(
        _device.capability, 1536
    )
    shared_memory_per_block = 48 * 1024
    shared_memory_per_block_optin = _device.shared_bytes
    # From Ampere on, the driver keeps 1 KiB of each block's.
    shared_memory_per_multiprocessor = _device.shared_bytes + (1024 if major >= 8 else 0)


def is_available():
    return True


def is_initialized():
    return True


def device_count():
    return 1


def current_device():
    return 0


def get_device_properties(device=None):
    return _Properties()


def get_device_name(device=None):
    return _device.name


def get_device_capability(device=None):
    return divmod(_device.capability, 10)


def is_bf16_supported(including_emulation=True):
    return including_emulation or _device.capability >= 80
