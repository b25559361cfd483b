"""Fuses norms with their neighbours in the graphs of torch.compile."""
