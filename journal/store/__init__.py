"""The git repository under the journal. Only `log` and `maintenance` use it. See docs/store-format.md."""
