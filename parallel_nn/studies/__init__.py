"""Speed-up studies: measuring a training over rank counts, and the figures and plans that follow."""
