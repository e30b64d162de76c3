"""What the operands of a large product are rounded to. Tensors are always float32."""

from enum import Enum


class Precision(Enum):
    FLOAT32 = "float32"
    TF32 = "TF32"  # a GPU's default
    FLOAT16 = "float16"  # on a GPU
    BFLOAT16 = "bfloat16"  # on a CPU
    INT8 = "int8"  # on a CPU, at inference
