"""The working tree and the user's git repository: resolving paths, listing, reading and writing."""
