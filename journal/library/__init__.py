"""The parts of the public library, which `workspace.py` puts together."""
