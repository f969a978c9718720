"""What every HTTP request passes through, and the pages that belong to no app."""
