"""Reading the history and undoing it: the log, a session's work, rollback and redo."""
