"""The tests that need torch_npu in their process."""
