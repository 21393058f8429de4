"""The journal: reading its entries, adding to it, and the records kept beside it."""
