"""What is saved of a run: its steps, its containers' passes, and the index of its acts."""
