"""Gives the simulated device what torch_npu would take from CANN's kernels and from HCCL.

site/sitecustomize.py loads this package by path, into a Python that may have no Jumar. So its
modules import one another relatively, and nothing else of ours.
"""
