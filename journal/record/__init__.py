"""Recording the changes that other tools make, in four stages.

    observe     find what differs from the journal        tree_scan, private_scan, repositories, vanished
    split       set apart what git did, or an edit tool   git_moves, tool_edits, moved_in
    attribute   weigh the evidence on whose each part is  attribute
    append      make entries of them                      append

`recorder.py` runs the stages for each hook event, and keeps track of the calls that are open.
"""
