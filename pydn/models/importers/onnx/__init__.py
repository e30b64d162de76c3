"""Turning an ONNX file into a cfg and weights, by its operators and its head's arithmetic.

`conversion.convert` takes these steps:

    file.py       reads the nodes, the constants and the metadata
    tracing.py    folds all that is constant, and leaves expressions of the image, with known shapes
    heads.py      runs what follows the last convolutions on made-up values, to see which head it is
    body.py       turns what comes before the heads into blocks, which become the cfg's sections
    feeding.py    says how the model expects its images, and its NMS
    metadata.py   gives its classes and its licence
"""
