"""The only code that touches the working tree."""
