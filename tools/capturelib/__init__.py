"""The parts of capture.py. All but `files` need PyTorch and transformers."""
