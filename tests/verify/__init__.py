"""The accuracy policy, and the check of a build."""
