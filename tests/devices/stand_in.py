"""A device that computes on the CPU and is as strict as CUDA: it refuses mixed-device arithmetic and `.numpy()`.
Like MPS, it has no float64 and no foreach or fused operations. Importing this changes PyTorch for the whole process.
"""

from collections import Counter

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("standin")
DEVICE, aten = torch.device("standin", 0), torch.ops.aten
events = Counter()
faults = {}  # operation -> what is done to its result

# Their results' sizes or values must be known on the host.
_WAITING = {
    "_local_scalar_dense", "nonzero", "unique_consecutive", "_unique2", "bincount", "masked_select", "equal",
    "repeat_interleave",
}  # fmt: skip
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
_pinned, _empty = set(), torch.empty


class OnDevice(torch.Tensor):
    @staticmethod
    def __new__(cls, values):
        assert values.dtype != torch.float64, "this device has no float64"
        shape = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=DEVICE, **shape)
        tensor.values_on_host = values
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __repr__(self):
        return f"OnDevice({self.values_on_host})"

    def tolist(self):
        return self.cpu().tolist()

    def __deepcopy__(self, memo):
        copied = self.detach().clone()
        return memo.setdefault(
            id(self), torch.nn.Parameter(copied, self.requires_grad) if self._is_weight() else copied
        )

    def _is_weight(self):
        return isinstance(self, torch.nn.Parameter)

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), operation.overloadpacket.__name__
        assert not name.startswith(("_foreach", "_fused")), f"this device has no {name}"
        if name == "copy_":
            return _copy(args[1], args[0])
        leaves = torch.device(kwargs.pop("device", None) or DEVICE).type == "cpu"
        checked = (args[0], args[2:]) if name in _INDEXING else (args, kwargs)  # indices may be on the host
        if any(type(x) in (torch.Tensor, torch.nn.Parameter) and x.ndim for x in tree_leaves(checked)):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        masked = name in _INDEXING and any(x is not None and x.dtype == torch.bool for x in args[1])
        events["wait"] += name in _WAITING or masked
        events["download"] += leaves and name == "_to_copy"
        found = operation(*tree_map(_on_host, args), **tree_map(_on_host, kwargs))
        found = faults.get(name, lambda same: same)(found)
        if operation._schema.is_mutable and isinstance(found, torch.Tensor):
            return args[0]
        return found if leaves else tree_map(lambda x: OnDevice(x) if isinstance(x, torch.Tensor) else x, found)


def _on_host(value):
    return value.values_on_host if isinstance(value, OnDevice) else value


def _copy(source, target, non_blocking=False):
    if not isinstance(source, OnDevice):
        events["pinned upload" if source.data_ptr() in _pinned else "upload"] += 1
        events["bytes uploaded"] += source.nbytes
    elif not isinstance(target, OnDevice):
        events["download"] += 1
    _on_host(target).copy_(_on_host(source))
    return target


def _empty_noting_pins(*args, pin_memory=False, **kwargs):
    """A Python backend has no allocator for pinned memory."""
    tensor = _empty(*args, **kwargs)
    if pin_memory:
        _pinned.add(tensor.data_ptr())
    return tensor


def _made_on_host(operation):
    return lambda *args, **kwargs: OnDevice(operation(*args, **kwargs | {"device": "cpu"}))


torch.empty = _empty_noting_pins
torch.Tensor.is_pinned = lambda tensor: tensor.data_ptr() in _pinned
_library = torch.library.Library("aten", "IMPL", "PrivateUse1")
_library.impl("_copy_from", _copy)
for _factory in (aten.empty.memory_format, aten.empty_strided.default, aten.arange.default, aten.arange.start_step):
    _library.impl(_factory, _made_on_host(_factory))
