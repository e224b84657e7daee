"""The built-in methods, with a file for each family. The registry finds every `plain_function` here.

A kernel's docstring lists only its own settings. `methods/docstrings.py` adds those that all methods share.
"""
