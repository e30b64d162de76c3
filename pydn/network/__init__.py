"""From a cfg to a graph of layers, and everything that runs or trains that graph."""
