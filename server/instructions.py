"""What a model is told about bet when it connects. Each tool's own description is in the table of tools."""

GENERAL = """\
bet edits files and records every change, so that any of them can be undone.

1. Find files and text with be-search, and read with be-read. Both give numbered lines and a viewed_code_id.
2. Edit with be-replace, be-insert or be-delete, giving those line numbers and that id. The numbers \
keep meaning that read, even after other edits, so never recount and do not read again between edits. \
Or give `old`, text that occurs exactly once. Use be-write for new files. Say why in `message`.
3. Send changes that belong together in one be-apply, or between be-trx begin and commit. They land whole or not at all.
4. If an edit is refused, nothing changed. The error shows the lines as they are now, a fresh id and \
the next call to make. Follow it rather than turning to the shell. Your text is kept as a chip, so do not \
write it again: be-replay takes just the corrections.

Send text as it should be in the file: no line numbers, no extra escaping. Line endings and encoding are \
kept for you. be-trx undoes your edits and keeps other people's."""


TYPED = """\
bet records every change, so that any of them can be undone. Here each change is declared: make it with the edit_ tool \
for its kind, never with other tools or the shell. If no kind fits (a refactor, say), stop and ask the user.
1. Use be-search and be-read, which give numbered lines and a viewed_code_id.
2. Send `edits` for target_file: usually [{old, content}], `old` being text that occurs once. Or give start and end \
with the viewed_code_id; or set op to insert (after_line), delete, write (a whole file), move (to) or remove.
3. Declare honestly. provenance is what the change rests on: user_confirmed; accepted_artifact (a spec or issue: \
cite it in rationale); direct_observation (you ran or read it); inference; speculation. execution_state is \
repeating_failure after two failed fixes of one failure, recovery when working back from that, else normal. \
It never gets an edit refused.
4. target is prod or test. A prod change names its test_files, and owes each an edit of the same kind with target test \
and no test_files. Replies list what is owed. To land code and tests together, use be-trx begin and commit.
5. If an edit is refused, nothing changed and your text is kept as a chip. be-replay takes just the corrections, \
another `kind` included.
Send text as it should be in the file: no line numbers, no extra escaping. be-trx rollback undoes your edits."""
