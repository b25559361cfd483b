"""The tests that need MindSpore's Ascend target in their process."""
