"""Tilewave beside hand-written loops, Devito, JAX, pystencils and py-pde. bench/run.py is the command."""
