"""What the operands of a large product are rounded to. Tensors are always float32."""

from enum import Enum, Flag


class Precision(Enum):
    FLOAT32 = "float32"
    TF32 = "TF32"  # a GPU's default
    FLOAT16 = "float16"  # on a GPU
    BFLOAT16 = "bfloat16"  # on a CPU
    INT8 = "int8"  # on a CPU, at inference


class Rounding(Flag):
    """The narrow precisions that a user allows. A device takes the narrowest of them that it has."""

    NONE = 0
    HALF = 1
    INT8 = 2

    @classmethod
    def of(cls, half: bool, int8: bool) -> "Rounding":
        return (cls.HALF if half else cls.NONE) | (cls.INT8 if int8 else cls.NONE)
