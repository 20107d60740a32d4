"""Sekisho: a checkpoint between a company's data and AI."""
