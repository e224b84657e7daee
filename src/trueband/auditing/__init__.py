"""Judging any tool's bands: their scores, the findings in words, and a page for forecasters."""
