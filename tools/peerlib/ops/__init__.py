"""A module for each op that has peers. It has the op's name, and defines OP."""

# Each op's peers, for the process that does not import PyTorch.
VARIANTS = {
    "attention": {"cudnn", "flash2"},
    "linear": {"eager", "compile"},
    "lm_loss": {"eager", "compile"},
    "ln_mlp": {"eager", "compile"},
    "norm": {"eager", "compile"},
    "step": {"transformers", "transformers_checkpointed"},
}
