"""Layers that both frameworks have, written once over the builder."""
