"""The interpreter accepts code that the compiler refuses, and compiling needs no GPU. This runs as a script,
since a process that has turned the interpreter on can't compile."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

KERNELS = ["depthwise", "depthwise_weight_gradient", "full", "full_weight_gradient"]
KERNELS += ["block", "mlp", "mlp_gradient", "mlp_weight_gradient"]
# An H100 trains in bfloat16. Inference is in float32, also on a T4, which has neither bfloat16 nor TF32.
BUILDS = [(name, 90, "bfloat16") for name in KERNELS] + [("mlp", 90, "float32"), ("block", 75, "float32")]


def compiled(name, capability, factor):
    import triton
    from triton.backends.compiler import GPUTarget

    from protopoint.ops.triton import kernels

    kernel = getattr(kernels, name)
    sizes = {"TAPS": 27, "INPUTS": 64, "SPAN": 32, "FACTOR": getattr(triton.language, factor)}
    types = {"table": "*i32"} | dict.fromkeys(["x", "w1", "b1", "w2", "start", "weight", "gradient", "out"], "*fp32")
    signature = {arg: "constexpr" if arg in sizes else types.get(arg, "i32") for arg in kernel.arg_names}
    source = triton.compiler.ASTSource(kernel, signature, {k: v for k, v in sizes.items() if k in signature})
    return triton.compile(source, target=GPUTarget("cuda", capability, 32)).asm["cubin"]


@pytest.mark.skipif(not find_spec("triton"), reason="needs the triton extra")
def test_the_kernels_compile_for_new_and_old_cards():
    output = subprocess.check_output([sys.executable, __file__], env=os.environ | {"TRITON_INTERPRET": "0"})
    assert [int(size) > 1000 for size in output.split()] == [True] * len(BUILDS)


if __name__ == "__main__":
    print(*(len(compiled(*build)) for build in BUILDS))
