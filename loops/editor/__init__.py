"""The pipeline editor: drafts, the edits made to them, their forms, and trial runs. Its views are in loops.admin."""
