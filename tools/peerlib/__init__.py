"""The parts of tools/peers.py. Its own process imports none that needs PyTorch."""
