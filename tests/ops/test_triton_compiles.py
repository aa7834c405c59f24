"""The interpreter accepts code that the compiler refuses, and compiling needs no GPU. This runs as a script,
since a process that has turned the interpreter on can't compile."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

KERNELS = ["depthwise", "depthwise_weight_gradient", "full", "full_weight_gradient"]
KERNELS += ["mlp", "mlp_gradient", "mlp_weight_gradient"]


def compile_for_an_h100(name):
    import triton
    from triton.backends.compiler import GPUTarget

    from protopoint.ops.triton import kernels

    kernel = getattr(kernels, name)
    sizes = {"TAPS": 27, "INPUTS": 64, "SPAN": 32, "FACTOR": triton.language.bfloat16}
    types = {"table": "*i32"} | dict.fromkeys(["x", "w1", "b1", "w2", "start", "weight", "gradient", "out"], "*fp32")
    signature = {arg: "constexpr" if arg in sizes else types.get(arg, "i32") for arg in kernel.arg_names}
    source = triton.compiler.ASTSource(kernel, signature, {k: v for k, v in sizes.items() if k in signature})
    return triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]


@pytest.mark.skipif(not find_spec("triton"), reason="needs the triton extra")
def test_the_kernels_compile_for_an_h100():
    output = subprocess.check_output([sys.executable, __file__], env=os.environ | {"TRITON_INTERPRET": "0"})
    assert [int(size) > 1000 for size in output.split()] == [True] * len(KERNELS)


if __name__ == "__main__":
    print(*(len(compile_for_an_h100(name)) for name in KERNELS))
