"""What torch.utils._triton says that the installation and the card can do."""

from triton import _device


def has_triton():
    return True


def has_triton_tma_device():
    return _device.capability >= 90


has_triton_package = has_triton
has_triton_tma = has_triton_stable_tma_api = has_triton_tma_device
has_triton_tensor_descriptor_host_tma = has_triton_tma_device
