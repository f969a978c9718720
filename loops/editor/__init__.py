"""The pipeline editor: drafts, the edits made to them, their forms, and trials. Its views are in loops.admin."""
