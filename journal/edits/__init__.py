"""The tools that read and edit files, with their arguments, views, chips, transactions and patch formats."""
