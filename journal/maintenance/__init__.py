"""Keeping stores small and sound: packing, pruning, forgetting, and looking after them."""
