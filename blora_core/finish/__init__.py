"""The finish: a model's small picture, painted up to full size with the content's edges and the style's own marks.

This is classic example-based painting, and no part of B-LoRA. It has no weights, and needs no torch.
"""
