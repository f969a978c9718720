"""What every app needs: exact JSON values, errors, SQL helpers, and the bases of the API, the admin and commands."""
