"""The passes forward and back through the layers, the readout and the loss."""
