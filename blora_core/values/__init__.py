"""Frozen values and their files: adapters, recipes, settings and pictures. No torch."""
