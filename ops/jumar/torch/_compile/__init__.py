"""Fuses norms, gated products, rotary embeddings and losses in the graphs of torch.compile."""
