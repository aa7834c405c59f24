"""Model files know some modules by another name than the code does."""

from typing import Any

from torch import Tensor, nn

_STORED_NAMES = {"unknown_score.": "familiarity."}


def keep_stored_names(network: nn.Module) -> None:
    """Its state dict gets the files' names, and is loaded from them."""
    network.register_state_dict_post_hook(_to_stored_names)
    network.register_load_state_dict_pre_hook(_from_stored_names)


def _to_stored_names(network: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name, stored in _STORED_NAMES.items():
        _rename(state, prefix + name, prefix + stored)


def _from_stored_names(network: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name, stored in _STORED_NAMES.items():
        _rename(state, prefix + stored, prefix + name)


def _rename(state: dict[str, Tensor], old: str, new: str) -> None:
    for key in [key for key in state if key.startswith(old)]:
        state[new + key.removeprefix(old)] = state.pop(key)
