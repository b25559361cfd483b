"""Example calls, the accuracy policy, and the check that a build must pass on its device."""
